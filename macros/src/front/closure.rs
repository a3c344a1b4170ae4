//! Closures and function values. Calling one inlines it.

use super::control::Exit;
use super::foreign::each_word;
use super::infer::Kind;
use super::pattern::bindings;
use super::val::Val;
use super::verbatim::Rewritten;
use super::{Frame, Lower, Lowered, Site};
use quote::ToTokens;
use std::collections::BTreeSet;
use std::rc::Rc;

/// The complaint about a call of a function that we were handed, and cannot see.
pub const FUNCTION_VALUE: &str =
    "cannot differentiate through this function value; pass it in from annotated code instead";

#[derive(Clone)]
pub struct Closure<'a> {
    expr: &'a syn::Expr,
    /// The scope that it was written in, with only the variables that it mentions.
    frame: Frame<'a>,
    origin: Site,
    /// The functions that were being lowered there.
    inlining: Vec<crate::ir::FuncId>,
    /// The variables that it has moved in, and keeps between calls.
    state: Vec<String>,
    /// The types of its parameters, where the bound that it is passed under gives them.
    pub inputs: Vec<crate::ir::Ty>,
}

impl Closure<'_> {
    pub fn has_word(&self, test: impl Fn(&str) -> bool) -> bool {
        let mut found = false;
        each_word(self.expr.to_token_stream(), &mut |word| found |= test(word));
        found
    }

    pub fn has_state(&self) -> bool {
        !self.state.is_empty()
    }

    pub fn captured_zones(&self, out: &mut Vec<crate::ir::Zone>) {
        self.frame.variables.values().flatten().for_each(|binding| binding.val.zones(out));
    }
}

impl<'a> Lower<'a> {
    pub(super) fn closure(&mut self, expr: &'a syn::Expr, closure: &'a syn::ExprClosure) -> Lowered<Val<'a>> {
        if self.is_left_to_rustc(expr) || closure.asyncness.is_some() {
            return self.unsupported(
                "cannot differentiate a closure that code we cannot see also uses; make two of it",
            );
        }
        let mut mentioned = Vec::new();
        each_word(closure.body.to_token_stream(), &mut |word| mentioned.extend(self.variable(word).cloned()));
        let params: Vec<_> = closure.inputs.iter().flat_map(|input| bindings(input, true)).collect();
        mentioned.retain(|outer| params.iter().all(|param| param.ident != outer.ident));
        let mut frame = self.frame.without_variables();
        frame.variables.extend(
            mentioned
                .into_iter()
                .map(|binding| (syn::ext::IdentExt::unraw(&binding.ident).to_string(), vec![binding])),
        );
        let moved = frame
            .variables
            .iter()
            .filter(|(_, bindings)| closure.capture.is_some() && self.is_variable(&bindings[0].val));
        let mut state: Vec<_> = moved.map(|(name, _)| name.clone()).collect();
        state.sort();
        let (origin, inlining) = (self.site(expr), self.inlining.clone());
        // Rust may move less: one field of a variable, or nothing where an inner name hides it.
        self.without_moving(|lower| {
            lower.copy_closure(&Closure { expr, frame, origin, inlining, state, inputs: Vec::new() })
        })
    }

    /// The same closure, with variables of its own.
    pub(super) fn copy_closure(&mut self, closure: &Closure<'a>) -> Lowered<Val<'a>> {
        let mut copy = closure.clone();
        for name in &closure.state {
            let binding = &mut copy.frame.variables.get_mut(name).expect("it is captured")[0];
            binding.val = self.mutable(binding.val.clone())?;
        }
        Ok(Val::Closure(Rc::new(copy)))
    }

    /// A closure may move out of any vector that it captures, so its clone needs copies of those too.
    pub(super) fn clone_closure(&mut self, closure: &Closure<'a>) -> Lowered<Val<'a>> {
        let owns_heap =
            |val: &Val| !matches!(val, Val::Ref(..)) && self.types.deep(&self.type_of(val)).has_heap();
        let owned = closure.frame.variables.iter().filter(|(_, bindings)| owns_heap(&bindings[0].val));
        let state = owned.map(|(name, _)| name.clone()).chain(closure.state.clone()).collect::<BTreeSet<_>>();
        let clone = Closure { state: state.into_iter().collect(), ..closure.clone() };
        self.without_moving(|lower| lower.copy_closure(&clone))
    }

    /// Runs `body` in another scope.
    pub(super) fn within<T>(&mut self, frame: Frame<'a>, body: impl FnOnce(&mut Self) -> T) -> T {
        let (outer, span) = (std::mem::replace(&mut self.frame, frame), self.b.span);
        let result = body(self);
        (self.frame, self.b.span) = (outer, span);
        result
    }

    /// The code of a closure, for unseen code to call.
    pub(super) fn quote_closure(&mut self, closure: &Closure<'a>) -> Lowered<Rewritten> {
        if !closure.state.is_empty() {
            self.doubts.foreign.push(closure.origin);
        }
        self.within(closure.frame.clone(), |lower| {
            let rewritten = lower.rewrite(closure.expr)?;
            Ok(Rewritten { code: lower.portable(rewritten.code), ..rewritten })
        })
    }

    /// Calls a closure, a function that is named as a value, or a foreign callable.
    pub(super) fn apply_function(&mut self, function: &Val<'a>, args: Vec<Val<'a>>) -> Lowered<Val<'a>> {
        match self.autoderef(function.clone())? {
            Val::Closure(closure) => {
                let syn::Expr::Closure(syntax) = closure.expr else { unreachable!("it was made from one") };
                let frame = Frame { context: self.site(closure.expr), ..closure.frame.clone() };
                args.iter()
                    .zip(&closure.inputs)
                    .for_each(|(arg, ty)| _ = self.types.unify(&self.type_of(arg), ty));
                let inlining = std::mem::replace(&mut self.inlining, closure.inlining.clone());
                let result =
                    self.within(frame, |lower| lower.dropping(|lower| lower.closure_body(syntax, args)));
                self.inlining = inlining;
                result
            }
            Val::Foreign(super::foreign::Foreign { path: Some((path, frame)), .. }) => {
                let frame = Frame { context: self.site(path), ..Frame::clone(&frame) };
                self.within(frame, |lower| lower.call_path(path, args))
            }
            callable => {
                let mut pasted = super::foreign::Pasted::new(crate::ir::Reach::World, FUNCTION_VALUE);
                let (code, args) = (
                    self.quote_place(callable, crate::ir::Use::Write)?,
                    self.pasted_arguments(args, &mut pasted)?,
                );
                let ty = self.types.unseen();
                Ok(self.paste(quote::quote!((#code)(#(#args),*)), ty, pasted))
            }
        }
    }

    fn closure_body(&mut self, closure: &'a syn::ExprClosure, args: Vec<Val<'a>>) -> Lowered<Val<'a>> {
        closure.inputs.iter().zip(args).try_for_each(|(pattern, arg)| self.bind(pattern, arg, false))?;
        let ty = match &closure.output {
            syn::ReturnType::Type(_, ty) => self.convert(ty),
            syn::ReturnType::Default => self.types.fresh(Kind::Any),
        };
        self.target(Exit::Return, None, ty, |lower| lower.expr(&closure.body))
    }

    /// Calls a predicate.
    pub(super) fn holds(&mut self, predicate: &Val<'a>, arg: Val<'a>) -> Lowered<crate::ir::Value> {
        let verdict = self.apply_function(predicate, vec![arg])?;
        self.scalar(verdict, &crate::ir::Ty::Bool)
    }
}
