//! Places, and the operations on the variants of enums.

use super::Emitter;
use crate::ir::{Field, Inst, Layout, Op, Place, Step, Ty, ZoneKind};
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote_spanned};

/// The largest stride for which the elements of all lanes are checked at once. A negative one is larger.
const NEAR: i128 = 1 << 16;

/// The names of the hidden methods that the derive gives a type.
pub mod accessor {
    /// Borrows field number `field` of a struct, or of the `variant` of an enum.
    pub fn field(variant: Option<usize>, field: usize, mutable: bool) -> String {
        let variant = variant.map(|variant| format!("{variant}_")).unwrap_or_default();
        format!("__field{variant}{field}{}", if mutable { "_mut" } else { "" })
    }

    /// The length of a variant's vector.
    pub fn len(variant: usize) -> String {
        format!("__len{variant}")
    }

    pub fn resize(variant: usize) -> String {
        format!("__resize{variant}")
    }
}

impl Emitter<'_> {
    /// A place expression that can be read. Inside a strided place, `lane` is the lane.
    pub(super) fn place(&self, place: &Place) -> TokenStream {
        self.place_as(place, false)
    }

    /// Place number `k` of `inst`, which can be written if `inst` does so.
    pub(super) fn operand(&self, inst: &Inst, k: usize) -> TokenStream {
        self.place_as(&inst.places[k], inst.op.access(k).writes)
    }

    pub(super) fn place_as(&self, place: &Place, mutable: bool) -> TokenStream {
        let name = self.zone(place.zone);
        let root = match self.f.zone(place.zone).kind {
            ZoneKind::Local | ZoneKind::Outcome if !self.is_in_piece => quote_spanned!(self.span=> #name),
            _ => quote_spanned!(self.span=> (*#name)),
        };
        // Between the step to a variant and that to one of its fields, the code is still the whole enum's.
        let mut variant = None;
        // The same holds between the step to a grid's items and that to one of them.
        let (mut in_grid, suffix) = (false, if mutable { "_mut" } else { "" });
        let reach = |name: &str, grid: &TokenStream, index: Option<TokenStream>| {
            let (name, mutable) =
                (self.word(&format!("{name}{suffix}")), mutable.then(|| quote_spanned!(self.span=> mut)));
            quote_spanned!(self.span=> (*__rt::Grid::#name(&#mutable #grid, #index)))
        };
        let code = self.f.steps(place).fold(root, |base, (ty, step)| match (step, ty.record()) {
            _ if std::mem::take(&mut in_grid) => match self.index(step) {
                Some(index) => reach("item", &base, Some(index)),
                None => self.step(&reach("items", &base, None), step),
            },
            (Step::Field(_), Some(record)) if record.layout() == Layout::Grid => {
                in_grid = true;
                base
            }
            (Step::Field(k), Some(record)) if record.layout() == Layout::Enum => {
                variant = Some(k as usize);
                base
            }
            (Step::Field(_), Some(record)) if record.layout() == Layout::Box => {
                quote_spanned!(self.span=> (*#base))
            }
            (Step::Field(k), Some(record)) => self.field(
                &base,
                &record.definition.fields[k as usize],
                (variant.take(), k as usize),
                mutable,
            ),
            (Step::Field(_), None) if ty.is_enum() => {
                let slice = self.word(if mutable { "as_mut_slice" } else { "as_slice" });
                quote_spanned!(self.span=> (*#base.#slice()))
            }
            _ if variant.is_some() => base,
            _ => self.step(&base, step),
        });
        if in_grid { reach("items", &code, None) } else { code }
    }

    /// The grid whose field the first `steps` steps of `place` lead to, and the number of that field.
    pub(super) fn grid_field(&self, place: &Place, steps: usize) -> Option<(Place, u32)> {
        let (&Step::Field(field), path) = place.path[..steps].split_last()? else { return None };
        Some((place.prefix(path.len()), field))
            .filter(|(grid, _)| self.f.place_ty(grid).has_layout(Layout::Grid))
    }

    /// The index of a step to one element.
    fn index(&self, step: Step) -> Option<TokenStream> {
        match step {
            Step::Index(index) => Some(self.value(index)),
            Step::Strided(start, stride, _) => {
                let (start, stride, lane) = (self.value(start), self.value(stride), self.word("lane"));
                Some(quote_spanned!(self.span=> #start.wrapping_add(#lane.wrapping_mul(#stride))))
            }
            _ => None,
        }
    }

    fn field(
        &self,
        base: &TokenStream,
        field: &Field,
        at: (Option<usize>, usize),
        mutable: bool,
    ) -> TokenStream {
        if !field.is_visible.get() || at.0.is_some() {
            let method = self.word(&accessor::field(at.0, at.1, mutable));
            return quote_spanned!(self.span=> (*#base.#method()));
        }
        let member = field.name.parse().map_or_else(
            |_| proc_macro2::Ident::new_raw(&field.name, self.span).into_token_stream(),
            |position| Literal::u32_unsuffixed(position).into_token_stream(),
        );
        quote_spanned!(self.span=> #base.#member)
    }

    fn step(&self, base: &TokenStream, step: Step) -> TokenStream {
        match step {
            Step::Strided(start, stride, count)
                if self.f.as_int(stride).is_some_and(|it| (1..=NEAR).contains(&it)) =>
            {
                let ([start, stride, count], lane) =
                    ([start, stride, count].map(|it| self.value(it)), self.word("lane"));
                quote_spanned!(self.span=> #base[__rt::spread(#start, #stride, #count)][#lane * #stride])
            }
            Step::Index(_) | Step::Strided(..) => {
                let index = self.index(step);
                quote_spanned!(self.span=> #base[#index])
            }
            Step::Field(k) => {
                let k = Literal::u32_unsuffixed(k);
                quote_spanned!(self.span=> #base.#k)
            }
            Step::Deref => quote_spanned!(self.span=> (*#base)),
            Step::Range(start, end) => {
                let (start, end) = (self.value(start), self.value(end));
                quote_spanned!(self.span=> #base[#start..#end])
            }
        }
    }

    /// An instruction on the vector of a variant, or on a range of it. `None` for any other.
    pub(super) fn variant_access(&self, inst: &Inst, args: &[TokenStream]) -> Option<TokenStream> {
        let place = inst.places.first()?;
        let (depth, range) = match place.path[..] {
            [.., Step::Field(_), Step::Range(start, end)] => (place.path.len() - 2, Some([start, end])),
            [.., Step::Field(_)] => (place.path.len() - 1, None),
            _ => return None,
        };
        let (whole, Step::Field(variant)) = (place.prefix(depth), place.path[depth]) else { return None };
        let ty = Some(self.f.place_ty(&whole)).filter(Ty::is_enum)?;
        let (whole, tape) = (self.place_as(&whole, inst.op.access(0).writes), self.word("tape"));
        let method = |name: fn(usize) -> String| self.word(&name(variant as usize));
        let (len, resize) = (method(accessor::len), method(accessor::resize));
        Some(match (&inst.op, args, range.map(|range| range.map(|bound| self.value(bound)))) {
            (Op::Resize, [new, _], _) if ty.record().is_none() => {
                quote_spanned!(self.span=> __rt::resize_option(&mut #whole, #new))
            }
            _ if ty.record().is_none() => return None,
            (Op::Len, ..) => quote_spanned!(self.span=> #whole.#len()),
            (Op::Resize, [new, _], _) => quote_spanned!(self.span=> #whole.#resize(#new)),
            (Op::Save, _, Some([start, end])) => {
                quote_spanned!(self.span=> if #start != #end { __rt::Record::save(&#whole, #tape) })
            }
            (Op::Restore, _, Some([start, end])) => {
                quote_spanned!(self.span=> if #start != #end { __rt::Record::restore(&mut #whole, #tape) })
            }
            _ => return None,
        })
    }
}
