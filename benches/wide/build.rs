//! Rewrites each kernel for the crates that overload operators, so that all tools run the same source.
//!
//! Floats become `Real`, and literals and casts go through `constant`, as in generic code written by hand.

use quote::{ToTokens, format_ident};
use std::{env, fs, path::Path};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprLit, Item, Lit, Type, parse_quote};

fn is_float(ty: &Type) -> bool {
    matches!(ty, Type::Path(path) if path.path.is_ident("f64") || path.path.is_ident("f32"))
}

struct Overload;

impl VisitMut for Overload {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        if is_float(ty) { *ty = parse_quote!(Real) } else { visit_mut::visit_type_mut(self, ty) }
    }

    fn visit_attributes_mut(&mut self, attributes: &mut Vec<syn::Attribute>) {
        attributes.clear();
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Lit(ExprLit { lit: Lit::Float(_), .. }) => *expr = parse_quote!(constant(#expr)),
            Expr::Cast(syn::ExprCast { expr: int, ty, .. }) if is_float(ty) => {
                *expr = parse_quote!(constant(#int as f64));
            }
            Expr::Macro(list) if list.mac.path.is_ident("vec") => {
                let tokens = &list.mac.tokens;
                let mut array: Expr = parse_quote!([#tokens]);
                self.visit_expr_mut(&mut array);
                *expr = parse_quote!(vec!#array);
            }
            // Not every number type has `Sum`.
            Expr::MethodCall(syn::ExprMethodCall { receiver, method, .. }) if method == "sum" => {
                self.visit_expr_mut(receiver);
                *expr = parse_quote!(#receiver.fold(constant(0.0), |sum, term| sum + term));
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }
}

fn main() {
    println!("cargo::rerun-if-changed=src/kernels");
    let mut modules = String::new();
    for entry in fs::read_dir("src/kernels").unwrap() {
        let path = entry.unwrap().path();
        for item in syn::parse_file(&fs::read_to_string(&path).unwrap()).unwrap().items {
            let Item::Mod(mut module) = item else { continue };
            Overload.visit_item_mod_mut(&mut module);
            module.ident = format_ident!("{}", path.file_stem().unwrap().to_str().unwrap());
            module.vis = parse_quote!(pub);
            module.content.as_mut().unwrap().1.push(parse_quote! { use super::*; });
            modules += &module.to_token_stream().to_string();
        }
    }
    fs::write(Path::new(&env::var("OUT_DIR").unwrap()).join("overloaded.rs"), modules).unwrap();
}
