//! The functions that the macro can see: those of the annotated item, and those of any other that it turns out to need.

use super::convert::{Converter, Generics};
use super::model::Viewed;
use super::names::{Names, Origin, has_cfg};
use super::records::object;
use super::signature::{Param, Signature};
use super::spelling::{self, Bounded};
use crate::expand::dispatch::is_dispatchable;
use crate::expand::subject::{Member, Role, Subject};
use crate::ir::{Definition, Float, FuncId, Sweep, Ty};
use crate::link::outline::Location;
use crate::link::registry::{Entry, Stage, registry, split_key};
use crate::link::talk::Talkers;
use crate::options::Options;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Expr, Item, ItemFn, Token};
use typed_arena::Arena;

/// A function whose body is visible.
pub struct Source<'a> {
    pub item: &'a ItemFn,
    /// `None` for a function inside another.
    pub member: Option<&'a Member>,
    /// That of its handle, if it has one.
    pub key: Option<u128>,
    pub options: Options,
    pub signature: Signature,
    /// Its type parameters that are floats, or are known by an annotated trait.
    pub types: Generics,
    /// Those of its sweeps, which ask more of floats.
    pub generics: syn::Generics,
    /// What is in scope around it.
    pub names: Rc<Names<'a>>,
}

impl Source<'_> {
    pub fn is_generic(&self) -> bool {
        self.item.sig.generics.params.iter().any(|param| !matches!(param, syn::GenericParam::Lifetime(_)))
    }

    pub fn has_views(&self) -> bool {
        spelling::typed_inputs(&self.item.sig).any(|input| Viewed::of(&input.ty).is_some())
    }

    pub fn role(&self) -> Role {
        self.member.map_or(Role::Function, |member| member.role)
    }

    /// The generic parameters of a sweep or a mode that checks and makes shadows.
    pub fn shadowing_generics(&self) -> syn::Generics {
        let mut generics = self.generics.clone();
        for (name, ..) in spelling::active_generics(&self.item.sig, &self.options.selection) {
            let is_object = self.types.get(&name.to_string()).is_some_and(|ty| !ty.is_float());
            if is_object {
                spelling::add_bound(&mut generics, name, &quote::quote!(__rt::Differentiable));
            }
        }
        generics
    }

    pub fn generics_of(&self, sweep: Sweep) -> syn::Generics {
        if sweep == Sweep::Joint { self.shadowing_generics() } else { self.generics.clone() }
    }

    /// What keeps it from having sweeps, whatever its body.
    pub fn faults(&self) -> Vec<syn::Error> {
        let (sig, mut faults) =
            (&self.item.sig, self.signature.faults(&self.item.sig, &self.options.selection));
        let has_loose_generics =
            sig.generics.type_params().any(|param| !self.types.contains_key(&param.ident.to_string()));
        let is_dispatchable =
            self.member.and_then(|member| member.written.as_ref()).is_some_and(is_dispatchable);
        if matches!(self.role(), Role::Declared { .. }) && (!is_dispatchable || has_loose_generics) {
            let message = "through a trait, a method has to borrow `self`, have no type parameters and not name `Self` again; \
                           call it from annotated code that names the type";
            faults.push(syn::Error::new(sig.ident.span(), message));
        }
        let is_view = |param: &Param| {
            spelling::typed_inputs(sig).any(|input| {
                Viewed::of(&input.ty).is_some() && crate::link::spelling(&input.pat) == param.name
            })
        };
        let borrows = |param: &&Param| {
            is_view(param) || param.active && param.zone().is_some_and(|(_, ty)| !ty.is_plain())
        };
        for param in self.signature.params.iter().filter(borrows).filter(|_| !self.options.rule.is_empty()) {
            let message =
                "a rule takes no views, and its active parameters must be owned data or references to that";
            faults.push(syn::Error::new(param.span, message));
        }
        faults
    }
}

/// The arguments of a macro of std's.
pub enum MacroArguments {
    List(Vec<Expr>),
    /// `vec![element; length]`
    Repeat(Box<[Expr; 2]>),
}

impl MacroArguments {
    /// `None` unless we know the macro.
    pub fn parse(mac: &syn::Macro) -> Option<Self> {
        let repeat = |input: ParseStream| {
            let (element, _, length): (Expr, Token![;], Expr) =
                (input.parse()?, input.parse()?, input.parse()?);
            Ok(Self::Repeat(Box::new([element, length])))
        };
        let list = |input: ParseStream| {
            Punctuated::<Expr, Token![,]>::parse_terminated(input)
                .map(|list| Self::List(list.into_iter().collect()))
        };
        let Some(name) = super::macros::known_name(mac) else {
            return super::model::macro_argument(mac).map(|argument| Self::List(vec![argument]));
        };
        if name == "matches" {
            let arms = |input: ParseStream| {
                let (value, _, mut arm): (Expr, Token![,], Vec<proc_macro2::TokenTree>) = (
                    input.parse()?,
                    input.parse()?,
                    input.parse::<proc_macro2::TokenStream>()?.into_iter().collect(),
                );
                arm.pop_if(|last| last.to_string() == ",");
                syn::parse2(quote::quote!(match #value { #(#arm)* => true, _ => false }))
            };
            return arms.parse2(mac.tokens.clone()).ok().map(|choice| Self::List(vec![choice]));
        }
        list.parse2(mac.tokens.clone()).or_else(|_| repeat.parse2(mac.tokens.clone())).ok()
    }

    pub fn expressions(&self) -> &[Expr] {
        match self {
            Self::List(list) => list,
            Self::Repeat(pair) => &pair[..],
        }
    }
}

/// Owns the syntax that is parsed while a unit is in use.
#[derive(Default)]
pub struct Arenas {
    subjects: Arena<Subject>,
    items: Arena<Item>,
    arguments: Arena<MacroArguments>,
    patterns: Arena<syn::Pat>,
}

/// An annotated item whose members are among the sources.
#[derive(Clone)]
pub struct Loaded<'a> {
    pub subject: &'a Subject,
    pub names: Rc<Names<'a>>,
    pub members: Vec<FuncId>,
}

pub struct Unit<'a> {
    pub derived: crate::derived::Table,
    arenas: &'a Arenas,
    key: u128,
    scope: Option<Location>,
    /// The members of the annotated item come first, in order.
    sources: RefCell<Vec<Rc<Source<'a>>>>,
    loaded: RefCell<HashMap<u128, Option<Loaded<'a>>>>,
    home: RefCell<Rc<Names<'a>>>,
    /// Items declared inside our function bodies, other than constants. The sweeps declare them again.
    inner_items: RefCell<Vec<&'a Item>>,
    /// Parsed once, so that the address of an expression identifies it each time that it is lowered.
    macro_arguments: RefCell<HashMap<*const syn::Macro, Option<&'a MacroArguments>>>,
    /// Made once, for the same reason.
    alternatives: RefCell<HashMap<*const syn::Pat, &'a [syn::Pat]>>,
    definitions: RefCell<HashMap<u128, Rc<Definition>>>,
    wanted: RefCell<Vec<syn::Path>>,
    suspects: RefCell<Vec<syn::Path>>,
    talkers: OnceCell<Talkers>,
    has_met_unsettled: Cell<bool>,
    has_sought_methods: Cell<bool>,
}

impl<'a> Unit<'a> {
    /// The unit of the item `key`.
    pub fn new(subject: &'a Subject, key: u128, entry: &Entry, arenas: &'a Arenas) -> Self {
        let unit = Self {
            derived: crate::derived::Table::default(),
            arenas,
            key,
            scope: entry.scope.clone(),
            sources: RefCell::default(),
            loaded: RefCell::default(),
            home: RefCell::default(),
            inner_items: RefCell::default(),
            macro_arguments: RefCell::default(),
            alternatives: RefCell::default(),
            definitions: RefCell::default(),
            wanted: RefCell::default(),
            suspects: RefCell::default(),
            talkers: OnceCell::new(),
            has_met_unsettled: Cell::new(false),
            has_sought_methods: Cell::new(false),
        };
        unit.add(subject, key, entry);
        unit
    }

    fn add(&self, subject: &'a Subject, key: u128, entry: &Entry) -> Loaded<'a> {
        let is_foreign = key != self.key;
        let is_beside = entry.scope.is_some()
            && entry.scope == self.scope
            && subject.members.iter().all(|member| !has_inner_items(&member.function));
        let origin = Origin {
            key,
            answers: entry.answers.clone(),
            is_foreign,
            is_elsewhere: is_foreign && !is_beside,
            is_imported: entry.is_imported,
            is_model: entry.is_model,
            is_settled: entry.stage == Stage::Settled,
            is_module: subject.is_module,
            location: entry.location.clone(),
        };
        let mut names = Names { origin: Rc::new(origin), ..Names::default() };
        if names.origin.is_elsewhere
            && let Ok(file) = syn::parse_str::<syn::File>(&entry.surroundings)
        {
            self.arenas.items.alloc_extend(file.items).iter().for_each(|item| names.declare(item, true));
            names.constants.values_mut().for_each(|constant| constant.is_portable = true);
        }
        names.aliases.extend(subject.aliases.iter().map(|(path, alias)| (path.clone(), alias)));
        subject.items.iter().for_each(|item| names.declare(item, false));
        let first = self.sources.borrow().len() as u32;
        let members: Vec<_> = (first..).map(FuncId).take(subject.members.len()).collect();
        let functions = subject
            .members
            .iter()
            .zip(&members)
            .filter(|(member, _)| member.exists && member.role == Role::Function);
        names.functions.extend(functions.map(|(member, &id)| (member.function.sig.ident.to_string(), id)));
        let loaded = Loaded { subject, names: Rc::new(names), members };
        if !is_foreign {
            self.home.replace(loaded.names.clone());
        }
        self.loaded.borrow_mut().insert(key, Some(loaded.clone()));
        for (key, member) in (key..).zip(&subject.members) {
            self.add_source(&member.function, Some(member), member.is_exported.then_some(key), &loaded.names);
        }
        for member in subject.members.iter().filter(|member| member.exists) {
            Scanner { unit: self, names: &loaded.names }.visit_block(&member.function.block);
        }
        loaded
    }

    fn add_source(
        &self,
        item: &'a ItemFn,
        member: Option<&'a Member>,
        key: Option<u128>,
        names: &Rc<Names<'a>>,
    ) {
        let options = member.map(|member| member.options.clone()).unwrap_or_default();
        let (mut types, mut generics) = (Generics::new(), item.sig.generics.clone());
        for name in item.sig.generics.type_params().map(|param| &param.ident) {
            let (ty, own) = (
                syn::parse_quote!(#name),
                member.filter(|member| matches!(member.role, Role::Declared { .. })),
            );
            let own = own
                .filter(|_| name == crate::expand::desugar::IMPLEMENTOR)
                .and(key)
                .map(|key| split_key(key).0);
            let own = own
                .zip(member)
                .and_then(|(key, member)| Some(key + self.load(key)?.subject.item_number(member.item)));
            let of_trait = own.or_else(|| {
                spelling::traits(spelling::bounds(&item.sig.generics, &ty))
                    .find_map(|path| self.trait_key(names, path))
            });
            types.extend(
                of_trait.map(|key| {
                    (name.to_string(), object(key, &name.to_string(), Some(quote::quote!(#name))))
                }),
            );
        }
        for (name, bounded, _) in spelling::active_generics(&item.sig, &options.selection) {
            if bounded == Bounded::Numeric
                || bounded == Bounded::Unknown && !types.contains_key(&name.to_string())
            {
                types.insert(name.to_string(), Ty::Float(Float::named(&name.to_string())));
                spelling::add_bound(&mut generics, name, &quote::quote!(__rt::Real));
            }
        }
        // In the signature of a model, a named float stands for any type.
        for name in item
            .sig
            .generics
            .type_params()
            .map(|param| param.ident.to_string())
            .filter(|_| names.origin.is_model)
        {
            types.insert(name.clone(), Ty::Float(Float::named(&name)));
        }
        let signature = Signature::new(&item.sig, &options, &mut Converter::new(self, names, &types));
        self.sources.borrow_mut().push(Rc::new(Source {
            item,
            member,
            key,
            options,
            signature,
            types,
            generics,
            names: names.clone(),
        }));
    }

    /// The item that has `key`.
    pub fn load(&self, key: u128) -> Option<Loaded<'a>> {
        let key = split_key(key).0;
        if let Some(known) = self.loaded.borrow().get(&key) {
            return known.clone();
        }
        self.loaded.borrow_mut().insert(key, None);
        crate::link::library::ensure(key);
        let entry = registry().get(key)?;
        self.has_met_unsettled.set(self.has_met_unsettled.get() || entry.stage < Stage::Named);
        Some(self.add(self.arenas.subjects.alloc(Subject::of_entry(&entry)?), key, &entry))
    }

    /// The function whose handle has `key`.
    pub fn function(&self, key: u128) -> Option<FuncId> {
        self.load(key)?.members.get(split_key(key).1).copied()
    }

    /// The type `key` with its scope, if that has the derive.
    pub fn derived(&self, key: u128) -> Option<(&'a Item, Rc<Names<'a>>)> {
        crate::link::library::ensure(key);
        registry().get(key).filter(|entry| entry.is_type)?;
        self.load(key).map(|loaded| (&loaded.subject.items[0], loaded.names))
    }

    /// The annotated trait that `path` means in a scope.
    pub fn trait_key(&self, names: &Names, path: &syn::Path) -> Option<u128> {
        names
            .origin
            .key_of(path)
            .filter(|&key| registry().get(key).is_some_and(|entry| entry.traits.contains(&key)))
    }

    /// The items that may have a method or a constant `name` for the derived `types`, or for any type if there are none.
    pub fn with_method(&self, name: &str, types: &[u128]) -> Vec<Loaded<'a>> {
        self.has_sought_methods.set(true);
        let mut keys = registry().with_method(name, types);
        keys.retain(|&key| key != self.key);
        [self.key].into_iter().chain(keys).filter_map(|key| self.load(key)).collect()
    }

    /// The models of the methods called `name`.
    pub fn models(&self, name: &str) -> Vec<FuncId> {
        let keys = registry().models.get(name).cloned().unwrap_or_default();
        keys.into_iter().filter_map(|key| self.function(key)).collect()
    }

    pub fn talkers(&self) -> &Talkers {
        self.talkers.get_or_init(Talkers::find)
    }

    /// Whether function `id` may pass messages. A rule answers for its function's.
    pub fn talks(&self, id: FuncId) -> bool {
        let source = self.source(id);
        cfg!(feature = "mpi") && self.talkers().has(source.item, source.member, &source.names.origin.answers)
    }

    /// The one copy of a definition, which notes the fields that our own code names.
    pub fn definition(&self, key: u128, make: impl FnOnce() -> Definition) -> Rc<Definition> {
        self.definitions.borrow_mut().entry(key).or_insert_with(|| Rc::new(make())).clone()
    }

    /// Asks whether the type `name` is in scope here.
    pub fn want(&self, name: &syn::Ident) {
        self.wanted.borrow_mut().push(name.clone().into());
    }

    /// Notes a pasted call that may get active values. If anything is refused, its unknown type may be why.
    pub fn suspect(&self, callee: syn::Path) {
        self.suspects.borrow_mut().push(callee);
    }

    /// The paths that are worth looking up.
    pub fn wanted(&self, has_refusals: bool) -> Vec<syn::Path> {
        self.wanted
            .take()
            .into_iter()
            .chain(self.suspects.take().into_iter().filter(|_| has_refusals))
            .collect()
    }

    /// Notes that the code of `origin` needed a lookup that it may yet make.
    pub fn await_answers(&self, origin: &Origin) {
        self.has_met_unsettled.set(self.has_met_unsettled.get() || origin.is_foreign && !origin.is_settled);
    }

    pub fn has_met_unsettled(&self) -> bool {
        self.has_met_unsettled.get()
    }

    pub fn has_sought_methods(&self) -> bool {
        self.has_sought_methods.get()
    }

    pub fn home_names(&self) -> Rc<Names<'a>> {
        self.home.borrow().clone()
    }

    pub fn home(&self) -> Rc<Origin> {
        self.home.borrow().origin.clone()
    }

    pub fn inner_items(&self) -> Vec<&'a Item> {
        self.inner_items.borrow().clone()
    }

    pub fn source(&self, id: FuncId) -> Rc<Source<'a>> {
        self.sources.borrow()[self.derived.origin(id).0 as usize].clone()
    }

    pub fn id_of(&self, item: &ItemFn) -> Option<FuncId> {
        self.sources
            .borrow()
            .iter()
            .position(|source| std::ptr::eq(source.item, item))
            .map(|id| FuncId(id as u32))
    }

    pub fn macro_arguments(&self, mac: &'a syn::Macro) -> Option<&'a MacroArguments> {
        let parse = || MacroArguments::parse(mac).map(|arguments| &*self.arenas.arguments.alloc(arguments));
        *self.macro_arguments.borrow_mut().entry(std::ptr::from_ref(mac)).or_insert_with(parse)
    }

    pub fn alternatives(&self, pattern: &'a syn::Pat) -> &'a [syn::Pat] {
        let make = || &*self.arenas.patterns.alloc_extend(super::alternatives::of(pattern));
        self.alternatives.borrow_mut().entry(std::ptr::from_ref(pattern)).or_insert_with(make)
    }
}

pub fn block_items(block: &syn::Block) -> impl Iterator<Item = &Item> {
    block.stmts.iter().filter_map(|stmt| if let syn::Stmt::Item(item) = stmt { Some(item) } else { None })
}

fn body_items(function: &ItemFn) -> Vec<&Item> {
    struct Finder<'a>(Vec<&'a Item>);
    impl<'a> Visit<'a> for Finder<'a> {
        fn visit_item(&mut self, item: &'a Item) {
            self.0.push(item);
            if let Item::Fn(inner) = item {
                self.visit_block(&inner.block);
            }
        }
    }
    let mut finder = Finder(Vec::new());
    finder.visit_block(&function.block);
    finder.0
}

fn has_inner_items(function: &ItemFn) -> bool {
    body_items(function).iter().any(|item| !matches!(item, Item::Const(_)))
}

/// The `use` declarations inside a function.
pub fn body_imports(function: &ItemFn) -> impl Iterator<Item = &Item> {
    body_items(function).into_iter().filter(|item| matches!(item, Item::Use(_)))
}

/// Finds the items in a function's body.
struct Scanner<'u, 'a> {
    unit: &'u Unit<'a>,
    names: &'u Rc<Names<'a>>,
}

impl<'a> Visit<'a> for Scanner<'_, 'a> {
    fn visit_block(&mut self, block: &'a syn::Block) {
        if block_items(block).next().is_none() {
            return visit::visit_block(self, block);
        }
        let (unit, mut names) = (self.unit, Names::clone(self.names));
        block_items(block).for_each(|item| names.declare(item, true));
        let is_repeated = |item: &&Item| {
            !names.origin.is_foreign && !matches!(item, Item::Const(constant) if !has_cfg(&constant.attrs))
        };
        unit.inner_items.borrow_mut().extend(block_items(block).filter(is_repeated));
        let functions: Vec<_> = block_items(block)
            .filter_map(|item| if let Item::Fn(f) = item { Some(f) } else { None })
            .collect();
        let ids = functions.iter().zip((unit.sources.borrow().len() as u32..).map(FuncId));
        names
            .functions
            .extend(ids.filter(|(f, _)| !has_cfg(&f.attrs)).map(|(f, id)| (f.sig.ident.to_string(), id)));
        let mut inner = Scanner { unit, names: &Rc::new(names) };
        functions.iter().for_each(|function| unit.add_source(function, None, None, inner.names));
        functions.iter().for_each(|function| inner.visit_block(&function.block));
        visit::visit_block(&mut inner, block);
    }

    fn visit_item(&mut self, _: &'a Item) {}
}
