//! Adds Jacobians and second derivatives to a program.

use quote::{ToTokens, quote};
use syn::visit_mut::VisitMut;

struct Extender {
    is_sparse: bool,
}

impl VisitMut for Extender {
    fn visit_item_impl_mut(&mut self, block: &mut syn::ItemImpl) {
        for item in block.items.iter_mut().filter(|_| block.trait_.is_none()) {
            if let syn::ImplItem::Fn(method) = item
                && !method.sig.output.to_token_stream().to_string().contains('&')
            {
                method.attrs.push(syn::parse_quote!(#[differentiate(second_order)]));
            }
        }
    }

    fn visit_item_fn_mut(&mut self, function: &mut syn::ItemFn) {
        let sparse = self.is_sparse.then(|| quote!(sparse_jacobian,));
        let modes = (function.sig.ident == "f").then(|| quote!(tangent, adjoint, jacobian, #sparse));
        // Even in one `mod`, it is called through its handle once there is no room to inline it.
        if function.attrs.is_empty() && function.sig.generics.const_params().next().is_some() {
            function.attrs.push(syn::parse_quote!(#[differentiate]));
        }
        for attr in function.attrs.iter_mut().filter(|attr| attr.path().is_ident("differentiate")) {
            let given = attr.meta.require_list().ok().map(|list| list.tokens.clone());
            *attr = syn::parse_quote!(#[differentiate(second_order, #modes #given)]);
        }
    }
}

/// `program`, with the constant `ORDERS` that the harness needs.
pub fn extended(mut program: syn::File) -> String {
    let written = program.to_token_stream().to_string();
    // A trait object has no second derivatives, and a function with effects or a fixed point no sparse ones.
    if written.contains("dyn ") {
        return format!("{written} const ORDERS: Option<crate::harness::Orders> = None;");
    }
    let is_sparse = !["draw", "ramp", "fixed_point"].iter().any(|word| written.contains(word));
    Extender { is_sparse }.visit_file_mut(&mut program);
    let (mode, sparse) = match is_sparse {
        true => (quote!(sparse_hessian,), quote!(Some((f_sparse_jacobian, all_outputs_sparse_hessian)))),
        false => (quote!(), quote!(None)),
    };
    let source = program.into_token_stream().to_string();
    let total = quote! {
        #[differentiate(hvp, #mode constant(c))]
        fn all_outputs(active: &[f64], c: &[f64], order: &[usize], m: usize) -> f64 {
            let n = c.len();
            let mut y = active[n..2 * n].to_vec();
            let result = f(&active[..n], &mut y, active[2 * n], c, order, m);
            result + y.iter().zip(c).map(|(y, c)| y * c).sum::<f64>()
        }

        const ORDERS: Option<crate::harness::Orders> =
            Some(crate::harness::Orders { jacobian: f_jacobian, hvp: all_outputs_hvp, sparse: #sparse });
    };
    format!("{source} {total}")
}
