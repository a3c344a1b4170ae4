//! Rewrites a program to run on dual numbers, on one thread. Where it is compiled, `f64` names the dual type.

use quote::{ToTokens, format_ident};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Expr, Token, parse_quote};

pub fn on_duals(program: &syn::File) -> String {
    let mut twin = program.clone();
    Twin.visit_file_mut(&mut twin);
    twin.into_token_stream().to_string()
}

struct Twin;

impl VisitMut for Twin {
    fn visit_attributes_mut(&mut self, attrs: &mut Vec<syn::Attribute>) {
        attrs.retain(|attr| !attr.to_token_stream().to_string().to_lowercase().contains("differentia"));
    }

    /// `T: Float` is never among other generic parameters. Without it, `T` names the dual type too.
    fn visit_generics_mut(&mut self, generics: &mut syn::Generics) {
        if generics.type_params().any(|param| param.ident == "T") {
            *generics = syn::Generics::default();
        }
    }

    fn visit_item_fn_mut(&mut self, function: &mut syn::ItemFn) {
        visit_mut::visit_item_fn_mut(self, function);
        function.block.stmts.insert(0, parse_quote!(burn_fuel();));
    }

    /// The only macro is `vec!`.
    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        let tokens = &call.tokens;
        let mut array: Expr = parse_quote!([#tokens]);
        self.visit_expr_mut(&mut array);
        call.tokens = match array {
            Expr::Array(array) => array.elems.into_token_stream(),
            Expr::Repeat(repeat) => {
                Punctuated::<_, Token![;]>::from_iter([repeat.expr, repeat.len]).into_token_stream()
            }
            _ => unreachable!("it has the brackets of an array"),
        };
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        match expr {
            Expr::Lit(syn::ExprLit { lit: syn::Lit::Float(literal), .. }) => {
                *expr = parse_quote!(f64::constant(#literal));
            }
            Expr::Cast(syn::ExprCast { expr: operand, ty, .. }) => match &*ty.to_token_stream().to_string() {
                "f64" => *expr = parse_quote!(from_integer(#operand)),
                "usize" => **operand = parse_quote!(#operand.value),
                _ => {}
            },
            Expr::MethodCall(call) => {
                call.method = format_ident!("{}", call.method.to_string().replace("par_", ""));
            }
            Expr::Call(syn::ExprCall { func, args, .. })
                if func.to_token_stream().to_string() == "rayon :: join" =>
            {
                let sides = args.iter();
                *expr = parse_quote!((#((#sides)()),*));
            }
            // On primitive floats the right side runs first, and may read what the left side borrows.
            Expr::Binary(syn::ExprBinary {
                left,
                op:
                    op @ (BinOp::AddAssign(_) | BinOp::SubAssign(_) | BinOp::MulAssign(_) | BinOp::DivAssign(_)),
                right,
                ..
            }) => *expr = parse_quote!({ let right = #right; #left #op right }),
            Expr::Closure(syn::ExprClosure { body, .. }) => **body = parse_quote!({ burn_fuel(); #body }),
            Expr::ForLoop(syn::ExprForLoop { body, .. })
            | Expr::While(syn::ExprWhile { body, .. })
            | Expr::Loop(syn::ExprLoop { body, .. }) => body.stmts.insert(0, parse_quote!(burn_fuel();)),
            _ => {}
        }
    }
}
