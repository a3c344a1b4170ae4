//! From syn to typed IR.
//!
//! Lowering is abstract interpretation: an expression evaluates to a [`val::Val`] and appends instructions on the way.
//! References, tuples, options and iterators exist only as such values, and visible callees are inlined. Whatever
//! is not understood is pasted into the output as an opaque operation, so this module refuses next to nothing;
//! activity analysis decides whether a derivative needs it.
//!
//! What is learnt too late, such as the type of a constant, becomes a [`Hints`] entry and the function is
//! lowered again.

mod adapt;
mod alternatives;
mod call;
mod callee;
mod closure;
mod coerce;
mod collect;
mod consume;
mod control;
mod convention;
mod convert;
mod data;
mod exits;
mod expr;
mod fallible;
mod finish;
mod foreign;
mod function;
mod infer;
mod iter;
mod itertools;
mod library;
mod loops;
mod macros;
mod messages;
mod method;
pub mod model;
pub mod names;
mod nested;
mod numeric;
mod operator;
mod packed;
mod parallel;
mod pattern;
mod pointers;
pub mod records;
mod resolve;
pub mod rule;
mod sequence;
pub mod signature;
pub mod spelling;
mod subslices;
pub mod unit;
mod val;
mod vector;
mod verbatim;

pub use closure::FUNCTION_VALUE;
pub use foreign::{each_word, substitute};
pub use nested::{split_derivative, split_name};

use crate::ir::{Builder, FuncId, Function, Place, Snippet, Ty, Use, Value, Zone};
use infer::Inference;
use names::Names;
use proc_macro2::Span;
use signature::Signature;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;
use unit::Unit;
use val::Val;

/// Identifies an expression, in one inlined copy of its function.
pub type Site = u64;

/// What earlier attempts at a function have found.
#[derive(Clone, Default)]
pub struct Hints {
    /// Expressions to leave to rustc, though they look like something that we know.
    pub foreign: HashSet<Site>,
    /// Pasted expressions that a derivative needs, and that are worth a guess: the method of an iterator or an option on
    /// a foreign receiver, the literal of a struct without the derive, or a method that may only read its receiver.
    pub native: HashSet<Site>,
    /// The literals of such structs that hold floats.
    pub literals: HashSet<Site>,
    /// The names of such structs that are to be kept as their fields, and of those that cannot be.
    loose: HashSet<String>,
    whole: HashSet<String>,
    /// Calls of functions from another scope that cannot be inlined, since they name something in it.
    called: HashSet<Site>,
    /// Whether a callee was only left out because it holds parameters constant, and whether the arguments for those
    /// have since proved to be.
    has_selective_calls: bool,
    trusts_selections: bool,
    /// Whether a collection was pasted since it holds references, and whether such ones are followed instead.
    has_borrowing_collections: bool,
    packs: bool,
    /// The calls of `collect` whose type is among `types`, as it is not a vector.
    collections: HashSet<Site>,
    types: HashMap<Site, Ty>,
    /// For an iterator among `foreign`, the complaint about the use that we could not follow.
    culprits: HashMap<Site, String>,
}

/// How the complaint about ill-typed code starts. rustc nearly always finds the same fault, and says it better.
pub const MISMATCH: &str = "cannot differentiate this: expected ";

impl Hints {
    /// Notes that something was refused, and returns whether there is another way to try.
    pub fn reject(&mut self) -> bool {
        let starts_over = self.has_borrowing_collections && !self.packs;
        if starts_over {
            *self = Self { packs: true, ..Self::default() };
        }
        starts_over
    }

    /// Notes that nothing was refused, and returns whether that lets more be inlined.
    pub fn accept(&mut self) -> bool {
        self.has_selective_calls && !std::mem::replace(&mut self.trusts_selections, true)
    }
}

/// Why an expression has no value.
enum Stop {
    /// Control never gets past it.
    Diverged,
    /// We do not understand it. The text says so to the user, should a derivative need it.
    Unsupported(Span, String),
}

type Lowered<T> = Result<T, Stop>;

#[derive(Clone)]
struct Binding<'a> {
    ident: syn::Ident,
    val: Val<'a>,
}

/// The state of the function whose body is being lowered, which inlining swaps out.
#[derive(Clone, Default)]
struct Frame<'a> {
    variables: HashMap<String, Vec<Binding<'a>>>,
    declared: Vec<String>,
    names: Rc<Names<'a>>,
    targets: Vec<control::Target<'a>>,
    /// Tells the sites of this copy from those of others.
    context: Site,
    generics: convert::Generics,
    /// If the function is another item's: the call that it is inlined at. Its own tokens have no place.
    call: Option<(Site, Span)>,
}

impl Frame<'_> {
    fn without_variables(&self) -> Self {
        Self {
            names: self.names.clone(),
            context: self.context,
            generics: self.generics.clone(),
            call: self.call,
            ..Self::default()
        }
    }
}

/// An operand of pasted code.
#[derive(Clone)]
enum Hole {
    Value(Value),
    Place(Place, Use),
}

struct Lower<'a> {
    unit: &'a Unit<'a>,
    hints: Hints,
    b: Builder,
    types: Inference,
    frame: Frame<'a>,
    /// The functions being lowered, outermost first.
    inlining: Vec<FuncId>,
    /// How deeply expressions are nested, across inlined calls.
    nesting: usize,
    /// How many parts of rules are being lowered. Their code has no effects.
    rule_depth: usize,
    /// How many values models have made. Most of them fold away, so they count for little against the inlining budget.
    modelled_values: usize,
    holes: Vec<Hole>,
    /// Zones in scope whose type may have a destructor.
    owned: Vec<Zone>,
    /// Zones of variables without `mut`.
    frozen: crate::ir::Set<Zone>,
    /// The type of each constant's path, and the zone through which it is indexed.
    constants: HashMap<Snippet, (Ty, Option<Zone>)>,
    /// For each variable that starts as a copy of a constant, the length that it has if that is an array.
    copied_constants: HashMap<Zone, Snippet>,
    /// What each `chunks_exact` leaves over.
    remainders: HashMap<Site, Val<'a>>,
    /// The size of the tuples that a method call yields, where the pattern that takes them shows it.
    arities: HashMap<Site, usize>,
    /// The iterators with a closure that has variables of its own, which a clone would share.
    stateful: HashSet<Site>,
    /// The index expressions that are assigned to or mutably borrowed.
    written: HashSet<*const syn::ExprIndex>,
    /// The receives that are under way in each open scope of requests.
    scopes: Vec<Vec<messages::Ledger>>,
    /// Whether variables are being bound for a guard.
    is_peeking: bool,
    counter: u32,
    doubts: finish::Doubts,
}

/// The macro expansion that an identifier comes from. Stable Rust only shows it in a span's `Debug` form, `#3 bytes(..)`.
fn hygiene(ident: &syn::Ident) -> Option<u32> {
    format!("{:?}", ident.span()).strip_prefix('#')?.split(' ').next()?.parse().ok()
}

/// How deeply expressions and blocks may nest. Every pass recurses on the result.
const NESTING_LIMIT: usize = 256;

impl<'a> Lower<'a> {
    fn site<T>(&self, node: &T) -> Site {
        self.site_in(self.frame.context, node)
    }

    fn site_in<T>(&self, context: Site, node: &T) -> Site {
        BuildHasherDefault::<DefaultHasher>::default().hash_one((context, std::ptr::from_ref(node).addr()))
    }

    /// Whether an earlier attempt found that `node` has to be pasted.
    fn is_left_to_rustc<T>(&self, node: &T) -> bool {
        self.hints.foreign.contains(&self.site(node))
    }

    fn is_in_model(&self) -> bool {
        self.frame.names.origin.is_model
    }

    fn locate(&mut self, span: Span) {
        self.b.span = self.frame.call.map_or(span, |(_, call)| call);
    }

    fn converter(&mut self) -> convert::Converter<'_, 'a> {
        let Frame { names, generics, .. } = &self.frame;
        convert::Converter {
            inference: Some(&mut self.types),
            ..convert::Converter::new(self.unit, names, generics)
        }
    }

    fn convert(&mut self, ty: &syn::Type) -> Ty {
        self.converter().convert(ty)
    }

    fn named_type(&mut self, path: &syn::Path) -> Option<Ty> {
        let takes_defaults = path.segments.last().is_some_and(|last| !last.arguments.is_none());
        convert::Converter { takes_defaults, ..self.converter() }
            .named(path)
            .map(|ty| self.types.shallow(&ty))
    }

    fn next_number(&mut self) -> u32 {
        self.counter += 1;
        self.counter
    }

    fn unsupported<T>(&self, what: impl Into<String>) -> Lowered<T> {
        Err(Stop::Unsupported(self.b.span, what.into()))
    }

    fn unify(&mut self, a: &Ty, b: &Ty) -> Lowered<()> {
        if self.types.unify(a, b) {
            return Ok(());
        }
        let (a, b) = (self.types.deep(a), self.types.deep(b));
        self.expected(&format!("`{b}`, found `{a}`"))
    }

    /// Gives up on code that does not compile, unless a type was guessed wrongly.
    fn expected<T>(&self, what: &str) -> Lowered<T> {
        self.unsupported(format!("{MISMATCH}{what}; add a type annotation or a conversion"))
    }

    fn assume(&mut self, statement: proc_macro2::TokenStream) {
        let statement = Snippet::new(statement);
        if !self.b.assumptions.contains(&statement) {
            self.b.assumptions.push(statement);
        }
    }

    fn declare(&mut self, ident: &syn::Ident, val: Val<'a>) {
        let name = syn::ext::IdentExt::unraw(ident).to_string();
        if self.variable(&name).is_some_and(|earlier| hygiene(&earlier.ident) != hygiene(ident)) {
            self.doubts.namesake.get_or_insert_with(|| ident.clone());
        }
        if let Val::Value(value) = val {
            self.b.christen(value, Some(name.as_str().into()));
        }
        self.frame.variables.entry(name.clone()).or_default().push(Binding { ident: ident.clone(), val });
        self.frame.declared.push(name);
    }

    fn variable(&self, name: &str) -> Option<&Binding<'a>> {
        self.frame.variables.get(name.trim_start_matches("r#"))?.last()
    }

    /// Runs `body`, then forgets the variables that it declared.
    fn with_variables<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.frame.declared.len();
        let result = body(self);
        for name in self.frame.declared.split_off(outer) {
            self.frame.variables.get_mut(&name).map(Vec::pop);
        }
        result
    }
}

/// Lowers function `id`, whose parameters follow [`Signature::pattern`], or else one sweep of its `rule`.
///
/// Fails only where control flow leaves code that we do not understand, or past a limit.
pub fn lower<'a>(
    unit: &'a Unit<'a>,
    id: FuncId,
    rule: Option<&rule::Request>,
    hints: &mut Hints,
) -> syn::Result<Function> {
    loop {
        let (outcome, b, types, doubts) = attempt(unit, id, rule, hints.clone());
        let typed = doubts.typed.clone();
        if doubts.teach(&types, hints) {
            continue;
        }
        let params = b.body.params.clone();
        let mut function = b.finish(params, outcome?);
        finish::assume_field_types(&mut function, typed, &types);
        exits::check_count(&function)?;
        finish::settle(&mut function, &types);
        pointers::eliminate(&mut function);
        packed::check(&function)?;
        finish::expand_aggregates(&mut function);
        exits::eliminate(&mut function);
        return Ok(function);
    }
}

fn attempt<'a>(
    unit: &'a Unit<'a>,
    id: FuncId,
    rule: Option<&rule::Request>,
    hints: Hints,
) -> (syn::Result<Vec<Value>>, Builder, Inference, finish::Doubts) {
    let signature: &Signature = &unit.source(id).signature;
    let mut lower = Lower {
        unit,
        types: Inference::new(&hints.loose - &hints.whole),
        hints,
        b: Builder::new(rule.map_or_else(|| signature.empty_function(), |rule| rule.stand_in.clone())),
        frame: Frame::default(),
        inlining: Vec::new(),
        nesting: 0,
        rule_depth: 0,
        modelled_values: 0,
        holes: Vec::new(),
        owned: Vec::new(),
        frozen: crate::ir::Set::default(),
        constants: HashMap::new(),
        copied_constants: HashMap::new(),
        remainders: HashMap::new(),
        arities: HashMap::new(),
        stateful: HashSet::new(),
        written: HashSet::new(),
        scopes: Vec::new(),
        is_peeking: false,
        counter: 0,
        doubts: finish::Doubts::default(),
    };
    let outcome = lower.function(id, rule);
    (outcome, lower.b, lower.types, lower.doubts)
}
