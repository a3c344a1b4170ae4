//! Items, statements and match arms under `#[cfg]`. A macro cannot evaluate a predicate, so each is looked up like a callee.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Expr, Stmt};

/// Removes what is configured out of a function, given the predicates whose values are known.
pub struct Configurer<'k> {
    /// Takes `cfg(..)`.
    pub known: &'k dyn Fn(&TokenStream) -> Option<bool>,
    /// The predicates that were met, and are not known.
    pub unknown: Vec<TokenStream>,
}

impl Configurer<'_> {
    /// Takes the `#[cfg]`s out of `attrs`, and returns whether they all hold.
    pub fn holds(&mut self, attrs: &mut Vec<Attribute>) -> bool {
        let predicates: Vec<_> = attrs
            .extract_if(.., |attr| attr.path().is_ident("cfg"))
            .map(|attr| attr.meta.into_token_stream())
            .collect();
        self.unknown.extend(predicates.iter().filter(|predicate| (self.known)(predicate).is_none()).cloned());
        predicates.iter().all(|predicate| (self.known)(predicate) != Some(false))
    }
}

impl VisitMut for Configurer<'_> {
    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        block.stmts.retain_mut(|statement| attributes(statement).is_none_or(|attrs| self.holds(attrs)));
        visit_mut::visit_block_mut(self, block);
    }

    fn visit_expr_match_mut(&mut self, choice: &mut syn::ExprMatch) {
        choice.arms.retain_mut(|arm| self.holds(&mut arm.attrs));
        visit_mut::visit_expr_match_mut(self, choice);
    }
}

/// The attributes that stand before a statement.
fn attributes(statement: &mut Stmt) -> Option<&mut Vec<Attribute>> {
    fn leading(expr: &mut Expr) -> Option<&mut Vec<Attribute>> {
        macro_rules! attrs {
            ($($variant:ident)*) => {
                match expr {
                    Expr::Assign(syn::ExprAssign { attrs, left, .. }) | Expr::Binary(syn::ExprBinary { attrs, left, .. }) => {
                        if attrs.is_empty() { leading(left) } else { Some(attrs) }
                    }
                    $(Expr::$variant(inner) => Some(&mut inner.attrs),)*
                    _ => None,
                }
            };
        }
        attrs!(Array Block Break Call Cast Continue Field ForLoop If Index Lit Loop Macro Match MethodCall Paren Path Return Tuple Try Unary Unsafe While)
    }
    match statement {
        Stmt::Local(local) => Some(&mut local.attrs),
        Stmt::Macro(mac) => Some(&mut mac.attrs),
        Stmt::Expr(expr, _) => leading(expr),
        Stmt::Item(_) => None,
    }
}

/// `items`, under the `#[cfg]`s among `attrs`.
pub fn under(attrs: &[Attribute], items: TokenStream) -> TokenStream {
    let conditions: Vec<_> = attrs.iter().filter(|attr| attr.path().is_ident("cfg")).collect();
    if conditions.is_empty() {
        return items;
    }
    let items = syn::parse2::<syn::File>(items).map(|file| file.items).unwrap_or_default();
    items.iter().map(|item| quote::quote!(#(#conditions)* #item)).collect()
}
