//! How each mode gets its directions, and why a function cannot have a mode that it lists.
//!
//! Effects happen once, so a function is only run again if it runs no unseen code, or the sparse modes can log that.

use super::passes::Spread;
use crate::ad::once;
use crate::analysis::contact::Party;
use crate::derived::{EXPORTED, exports_second_order};
use crate::expand::subject::Role;
use crate::front::signature::Param;
use crate::front::unit::Source;
use crate::ir::{FuncId, Layout, Ty};
use crate::options::{Mode, Storage};
use crate::program::Program;
use proc_macro2::{Span, TokenStream};
use quote::quote_spanned;
use syn::Error;

/// The most directions that one pass keeps on the stack.
const STACK_DIRECTIONS: usize = 32;

fn is_written(param: &Param) -> bool {
    matches!(param.ty, Ty::Ref(true, _))
}

/// Why the signature does not allow the modes that it lists.
pub fn faults(source: &Source) -> Vec<Error> {
    let (signature, mut faults) = (&source.signature, Vec::new());
    let written = || signature.params.iter().filter(|param| param.active && is_written(param));
    for param in written().filter(|param| {
        !source.options.modes.is_empty() && param.ty.any(&|ty| ty.has_layout(Layout::Abstract))
    }) {
        let message = "derivatives cannot write to a value that is only known by its trait; call this function from an annotated one that names the type";
        faults.push(Error::new(param.span, message));
    }
    for &(mode, span) in &source.options.modes {
        let (name, is_scalar) = (mode.name(), mode == Mode::Gradient || mode.is_second_order());
        if is_scalar && !signature.payload().is_float() && signature.payload().is_plain() {
            let message =
                format!("`{name}` needs a result of type `f64` or `f32`; use `adjoint`, which takes a seed");
            faults.push(Error::new(span, message));
        }
        let is_copyable = |ty: &Ty| match mode {
            Mode::Tangent | Mode::Tangents | Mode::Adjoint => true,
            Mode::Check
                if let Ty::Ref(_, target) = ty
                    && target.is_dynamic() =>
            {
                true
            }
            _ => !ty.any(&Ty::is_dynamic),
        };
        for param in signature.params.iter().filter(|param| param.active && !is_copyable(&param.ty)) {
            let message = format!(
                "`{name}` cannot make a shadow of a trait object; take a `&impl Trait`, or leave it out with `constant({})`",
                param.name
            );
            faults.push(Error::new(param.span, message));
        }
        if mode == Mode::Pullback && source.has_views() {
            faults.push(Error::new(
                span,
                "a pullback cannot keep a view; take a reference to an owned array or matrix",
            ));
        }
        for param in written().filter(|_| is_scalar || mode == Mode::Pullback) {
            let message =
                format!("`{name}` allows no active `&mut` parameter such as `{}`; use `adjoint`", param.name);
            faults.push(Error::new(param.span, message));
        }
    }
    faults
}

/// What keeps function `id`, which has first derivatives, from having the other modes that it lists.
pub fn refusals(program: &mut Program, id: FuncId) -> Vec<Error> {
    let (source, mut variants, mut errors) = (program.unit.source(id), Vec::new(), Vec::new());
    if source.options.modes.iter().any(|(mode, _)| mode.is_second_order()) {
        variants.push(program.adjoint_as_function(id));
    }
    if exports_second_order(&source) {
        variants.extend(EXPORTED.map(|sweep| program.exported(id, sweep)));
    }
    variants.into_iter().for_each(|variant| errors.extend(program.findings_of(variant).errors));
    if program.primal(&(id, source.signature.pattern())).body.any(&mut |inst| inst.op.talks()) {
        let is_by_component =
            |mode: &Mode| matches!(mode, Mode::Jacobian(_) | Mode::Hessian(_) | Mode::Check);
        if let Some(&(mode, span)) = source.options.modes.iter().find(|(mode, _)| is_by_component(mode)) {
            let why = "takes a pass for each of this rank's inputs or outputs, but all ranks have to take the same; \
                       use `tangent`, `adjoint` or `hvp` where there are messages";
            return vec![Error::new(span, format!("`{}` {why}", mode.name()))];
        }
    }
    for &(mode, _) in source.options.modes.iter().filter(|(mode, _)| mode.has_directions()) {
        let traits = Traits::of(program, id);
        let is_sparse = matches!(mode, Mode::Jacobian(Storage::Sparse) | Mode::Hessian(Storage::Sparse));
        if let Some(span) = program.findings(id).fixed_point.filter(|_| is_sparse) {
            let message = "cannot find the pattern of a `fixed_point` loop; use a dense matrix";
            errors.push(Error::new(span, format!("`{}` {message}", mode.name())));
        }
        if let Some(span) = traits.effect.filter(|_| traits.must_repeat(mode) && !traits.can_log) {
            errors.push(Error::new(span, traits.complaint(mode)));
        }
    }
    errors
}

/// What decides how a function's directions are spread.
pub struct Traits {
    /// Whether its derivatives call others, and so have one direction in each pass.
    has_calls: bool,
    /// Something in it that must not happen twice.
    effect: Option<Span>,
    /// Whether a log can stand in for all such things. It then has no calls.
    can_log: bool,
    /// The separately annotated functions that it calls, whose effects only rustc knows.
    linked: Vec<(u128, Span)>,
    /// The floats on each side, where the types fix their number.
    inputs: Option<usize>,
    outputs: Option<usize>,
}

/// How a dense Jacobian is filled.
pub enum Side {
    /// All rows in one joint sweep.
    Adjoints(usize),
    /// By columns. If that takes many passes and there are few rows, by those.
    Tangents(Spread),
    /// One forward sweep, and a reverse sweep for each row.
    Rows,
}

impl Traits {
    pub fn of(program: &mut Program, id: FuncId) -> Self {
        let source = program.unit.source(id);
        let (signature, mut linked) = (&source.signature, Vec::new());
        let cannot_be_kept = |param: &&Param| match param.zone() {
            Some((pass, ty)) => pass.mutable && !ty.is_plain(),
            None => param.ty.is_opaque(),
        };
        let mut effect = None;
        for dealing in program.dealings(id) {
            match dealing.party {
                Party::Linked(key) => linked.push((key, dealing.span)),
                _ => _ = effect.get_or_insert(dealing.span),
            }
        }
        let active = || signature.params.iter().filter(|param| param.has_shadow());
        let outputs = active().filter(|param| is_written(param)).map(|param| &param.ty);
        let lost = signature.params.iter().find(cannot_be_kept).map(|param| param.span);
        let is_declared = matches!(source.role(), Role::Declared { .. });
        Self {
            can_log: lost.is_none()
                && !is_declared
                && once::is_possible(&program.primal(&(id, signature.pattern()))),
            has_calls: program.has_calls(&(id, signature.pattern())),
            effect: effect.or(lost),
            linked,
            inputs: active().map(|param| param.ty.float_count()).sum(),
            outputs: outputs
                .chain(Some(signature.payload()).filter(|ty| ty.has_floats()))
                .map(Ty::float_count)
                .sum(),
        }
    }

    fn must_repeat(&self, mode: Mode) -> bool {
        match mode {
            Mode::Jacobian(Storage::Sparse) | Mode::Hessian(Storage::Sparse) => true,
            Mode::Tangents | Mode::Hessian(_) => self.has_calls,
            _ => false,
        }
    }

    fn complaint(&self, mode: Mode) -> String {
        let why = if self.has_calls { ", as it has calls that are not inlined" } else { "" };
        let instead = match mode {
            Mode::Tangents => "tangent",
            Mode::Jacobian(_) => "jacobian",
            _ => "hvp",
        };
        format!(
            "`{}` runs this function several times{why}, but what the macro cannot see must run once; \
             move this out of the function, or use `{instead}`",
            mode.name()
        )
    }

    /// Has rustc check that the callees which `mode` runs again have no effects.
    pub fn check_callees(&self, mode: Mode) -> TokenStream {
        let (message, linked) = (self.complaint(mode), self.linked.iter().filter(|_| self.must_repeat(mode)));
        let check = |(key, span): &(u128, Span)| {
            quote_spanned!(Span::mixed_site().located_at(*span)=>
                const _: () = ::core::assert!(__rt::contact::<#key, __rt::FullDepth, _>() & __rt::ACTS == 0, #message);)
        };
        linked.map(check).collect()
    }

    fn few(floats: Option<usize>) -> Option<usize> {
        floats.filter(|count| (1..=STACK_DIRECTIONS).contains(count))
    }

    /// How the columns of a dense matrix are spread.
    pub fn spread(&self) -> Spread {
        match Self::few(self.inputs) {
            Some(inputs) => Spread::Exactly(inputs),
            None if self.effect.is_some() => Spread::AtOnce,
            None => Spread::Repeated,
        }
    }

    pub fn side(&self) -> Side {
        let is_repeatable = self.effect.is_none() && self.linked.is_empty();
        match (Self::few(self.outputs), self.spread()) {
            (Some(rows), _) if !self.has_calls && self.inputs.is_none_or(|columns| rows < columns) => {
                Side::Adjoints(rows)
            }
            (_, spread @ Spread::Exactly(_)) if !self.has_calls => Side::Tangents(spread),
            (_, spread) if is_repeatable => Side::Tangents(spread),
            _ => Side::Rows,
        }
    }
}
