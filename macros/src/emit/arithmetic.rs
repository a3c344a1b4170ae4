//! Pure operations, on scalars and on lanes.

use super::Emitter;
use crate::ir::methods::{Family, LIBRARY_CALL, Method};
use crate::ir::{Binary, Guard, Inst, Op, Ty, Value};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

/// The methods that `Lanes` has a vector instruction for.
const VECTOR_METHODS: &[&str] = &["abs", "sqrt", "norm_root", "max", "min", "exp", "tanh_slope"];

impl Emitter<'_> {
    /// The statement for an operation that has no places.
    pub(super) fn compute(&self, inst: &Inst) -> TokenStream {
        let (result, expr) = (inst.result(), self.operation(inst));
        // A spelt type costs the borrow checker time.
        let is_plain = |value: &Value| self.f.ty(*value).is_scalar() && !self.f.ty(*value).is_named_float();
        let is_evident = matches!(self.f.ty(result), Ty::Lanes(..))
            || matches!(inst.op, Op::Binary(_) | Op::Neg | Op::Not | Op::Cast | Op::Select | Op::Scale(_))
                && inst.args.iter().chain([&result]).all(is_plain);
        if is_evident && !self.predeclared.contains(result) {
            let name = self.variable(result);
            return quote_spanned!(self.span=> let #name = #expr;);
        }
        self.define(result, &expr)
    }

    fn operation(&self, inst: &Inst) -> TokenStream {
        let (args, ty) = (self.values(&inst.args), self.f.ty(inst.result()));
        match inst.args.iter().map(|&arg| self.f.ty(arg)).chain([ty]).find(|ty| matches!(ty, Ty::Lanes(..))) {
            Some(lanes) => self.vector(inst, &args, lanes),
            None => self.scalar(inst, &args, self.f.ty(inst.args[0]), ty),
        }
    }

    fn scalar(&self, inst: &Inst, args: &[TokenStream], operand: &Ty, result: &Ty) -> TokenStream {
        let wraps = operand.is_int() && !inst.may_panic;
        match (&inst.op, args) {
            (&Op::Binary(binary @ (Binary::Add | Binary::Sub | Binary::Mul)), [a, b]) if wraps => {
                let method = self.word(&format!("wrapping_{}", binary.name()));
                quote_spanned!(self.span=> #a.#method(#b))
            }
            (&Op::Binary(binary @ (Binary::Eq | Binary::Ne)), [a, b]) if operand.is_float() => {
                // The operator would set off clippy's `float_cmp`.
                let method = self.word(&binary.name());
                quote_spanned!(self.span=> ::core::cmp::PartialEq::#method(&#a, &#b))
            }
            (&Op::Binary(binary), [a, b]) => {
                let operator = self.operator(binary);
                quote_spanned!(self.span=> #a #operator #b)
            }
            (Op::Neg, [a]) => quote_spanned!(self.span=> -#a),
            (Op::Not, [a]) => quote_spanned!(self.span=> !#a),
            (Op::Cast, [a]) => self.cast(a, operand, result),
            (Op::Detach, [a]) => a.clone(),
            (Op::Wide, [condition]) => {
                let and = (self.f.as_bool(inst.args[0]) != Some(true))
                    .then(|| quote_spanned!(self.span=> && #condition));
                quote_spanned!(self.span=> (const { __rt::is_wide::<__S>() }) #and)
            }
            (Op::Select, [condition, yes, no]) => {
                quote_spanned!(self.span=> if #condition { #yes } else { #no })
            }
            (Op::Method(method), _) => self.method(method, operand, args),
            (Op::Distance { inclusive: false }, [start, end]) if *operand == Ty::USIZE => {
                quote_spanned!(self.span=> #end.saturating_sub(#start))
            }
            (Op::Distance { inclusive: false }, _) => quote_spanned!(self.span=> __rt::distance(#(#args),*)),
            (Op::Distance { inclusive: true }, _) => {
                quote_spanned!(self.span=> __rt::distance_inclusive(#(#args),*))
            }
            (Op::Nth, _) => quote_spanned!(self.span=> __rt::nth(#(#args),*)),
            (Op::Scale(Guard::Always), _) => quote_spanned!(self.span=> __rt::guarded_mul(#(#args),*)),
            (Op::Scale(_), [seed, slope]) => quote_spanned!(self.span=> #seed * #slope),
            (&Op::ScaleAdd(guard), _) => {
                let (name, simd) = (self.word(mul_add(guard)), self.word("simd"));
                quote_spanned!(self.span=> __rt::#name(#simd, #(#args),*))
            }
            (op, _) => unreachable!("{op:?} is no scalar operation"),
        }
    }

    fn cast(&self, number: &TokenStream, from: &Ty, to: &Ty) -> TokenStream {
        match (from.is_named_float(), to.is_named_float()) {
            // `From` takes a `bool` to a float, which `as` does not.
            _ if *from == Ty::Bool && to.is_float() => {
                self.cast(&quote_spanned!(self.span=> (#number as u8)), &Ty::USIZE, to)
            }
            (_, true) => quote_spanned!(self.span=> __rt::cast::<#to>(#number)),
            (true, _) => quote_spanned!(self.span=> __rt::cast::<f64>(#number) as #to),
            _ => quote_spanned!(self.span=> #number as #to),
        }
    }

    fn method(&self, method: &Method, receiver: &Ty, args: &[TokenStream]) -> TokenStream {
        let (name, (first, rest)) =
            (self.word(method.name), args.split_first().expect("a method has a receiver"));
        match method.family {
            Family::Runtime => quote_spanned!(self.span=> __rt::#name(#(#args),*)),
            _ if receiver.is_named_float() && method.is_generic() => {
                quote_spanned!(self.span=> <#receiver as __rt::Float>::#name(#(#args),*))
            }
            _ if receiver.is_opaque() => quote_spanned!(self.span=> #first.#name(#(#rest),*)),
            _ => quote_spanned!(self.span=> <#receiver>::#name(#(#args),*)),
        }
    }

    fn operator(&self, binary: Binary) -> TokenStream {
        macro_rules! operators {
            ($($name:ident $token:tt)*) => {
                match binary {
                    $(Binary::$name => quote_spanned!(self.span=> $token),)*
                }
            };
        }
        operators!(Add + Sub - Mul * Div / Rem % And & Or | Xor ^ Shl << Shr >> Lt < Le <= Gt > Ge >= Eq == Ne !=)
    }

    fn vector(&self, inst: &Inst, args: &[TokenStream], lanes: &Ty) -> TokenStream {
        let (simd, lane, result) = (self.word("simd"), self.word("lane"), self.f.ty(inst.result()));
        let call = |name: &str| {
            let name = self.word(name);
            // A spelt type costs the borrow checker time, so it is left to inference where that can work.
            let ty =
                if inst.op == Op::Splat { quote!(<#lanes>) } else { quote_spanned!(self.span=> __rt::Lanes) };
            quote_spanned!(self.span=> #ty::#name(#simd, #(#args),*))
        };
        match (&inst.op, args) {
            (&Op::Binary(binary), _) if binary != Binary::Rem => call(&binary.name()),
            (Op::Neg, _) => call("neg"),
            (Op::Scale(guard), _) => call(if *guard == Guard::Always { "guarded_mul" } else { "mul" }),
            (&Op::ScaleAdd(guard), _) => call(mul_add(guard)),
            (Op::Splat, _) => call("splat"),
            (Op::Slide { up }, _) => call(if *up { "slide_up" } else { "slide_down" }),
            (Op::Edge { last }, _) => call(if *last { "last" } else { "first" }),
            (Op::Reduce, _) => call("reduce"),
            (Op::Select, _) if *self.f.ty(inst.args[0]) == Ty::Mask => call("select"),
            (Op::Select | Op::Detach, _) => self.scalar(inst, args, result, result),
            (Op::Method(method), _) if self.f.fast_math && method.has_fast_form() => {
                call(&format!("fast_{}", method.name))
            }
            (Op::Method(method), _) if VECTOR_METHODS.contains(&method.name) => call(method.name),
            (Op::SumInOrder, [sum, terms @ ..]) => {
                quote_spanned!(self.span=> <#lanes>::sum_in_order(#sum, [#(#terms),*]))
            }
            (Op::Ramp, [start, stride]) => {
                let (int, float) = (self.f.ty(inst.args[0]), scalar_of(result));
                let item = quote!(#start.wrapping_add(#stride.wrapping_mul(#lane as #int)));
                let item = self.cast(&item, int, &float);
                quote_spanned!(self.span=> <#lanes>::from_fn(|#lane| #item))
            }
            _ => {
                let pick = |(arg, &value): (&TokenStream, &Value)| match (
                    self.f.ty(value),
                    self.f.constant(value),
                ) {
                    (ty @ Ty::Lanes(..), Some(constant)) => self.constant(constant, &scalar_of(ty)),
                    (Ty::Lanes(..), None) => quote_spanned!(self.span=> #arg.lane(#lane)),
                    _ => arg.clone(),
                };
                let varies = |(_, value): &(_, &Value)| self.f.constant(**value).is_none();
                let inputs: Vec<_> = args.iter().zip(&inst.args).filter(varies).map(|(arg, _)| arg).collect();
                let args: Vec<_> = args.iter().zip(&inst.args).map(pick).collect();
                let each = self.scalar(inst, &args, &scalar_of(self.f.ty(inst.args[0])), &scalar_of(result));
                if *result == Ty::Mask {
                    quote_spanned!(self.span=> <#lanes>::mask_from_fn(|#lane| #each))
                } else if inst.op.cost() >= LIBRARY_CALL {
                    let name = self.word(if args.len() == 1 { "call_unary" } else { "call" });
                    quote_spanned!(self.span=> <#result>::#name(#simd, [#(#inputs),*], |#lane| #each))
                } else {
                    quote_spanned!(self.span=> <#result>::from_fn(|#lane| #each))
                }
            }
        }
    }
}

/// The type of one lane.
fn scalar_of(ty: &Ty) -> Ty {
    ty.float().map_or_else(|| ty.clone(), Ty::Float)
}

fn mul_add(guard: Guard) -> &'static str {
    if guard == Guard::Always { "guarded_mul_add" } else { "contracted_mul_add" }
}
