//! Types.

use super::{Layout, Record, Step};
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{ToTokens, quote};
use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

/// The user's tokens, which the compiler carries along without understanding them.
#[derive(Clone, Debug)]
pub struct Snippet(Rc<(String, TokenStream)>);

impl Snippet {
    pub fn new(tokens: TokenStream) -> Self {
        Self(Rc::new((tokens.to_string(), tokens)))
    }

    /// A type that is called `name` where it was written, and that rustc has to infer here.
    pub fn elsewhere(name: &str) -> Self {
        Self(Rc::new((name.to_string(), quote!(_))))
    }

    pub fn is_elsewhere(&self) -> bool {
        self.tokens().to_string() == "_"
    }

    pub fn text(&self) -> &str {
        &self.0.0
    }

    pub fn tokens(&self) -> &TokenStream {
        &self.0.1
    }
}

impl PartialEq for Snippet {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl Eq for Snippet {}

impl Hash for Snippet {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text().hash(state);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Float {
    F32,
    F64,
    /// One of the two, by a name that only rustc can resolve: a generic parameter, or an alias under `#[cfg]`.
    Named(&'static str),
}

impl Float {
    pub fn named(name: &str) -> Self {
        thread_local!(static NAMES: RefCell<HashSet<&'static str>> = RefCell::default());
        Self::Named(NAMES.with_borrow_mut(|names| {
            let interned = names.get(name).copied().unwrap_or_else(|| String::from(name).leak());
            names.insert(interned);
            interned
        }))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::Named(name) => name,
        }
    }

    /// The nearest value of this type. A constant of a named type is rounded when the program runs.
    pub fn round(self, value: f64) -> f64 {
        if self == Self::F32 { f64::from(value as f32) } else { value }
    }
}

/// An integer type of at most 64 bits. The 128-bit ones are opaque.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Int(&'static str);

impl Int {
    const ALL: [&str; 10] = ["usize", "isize", "u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64"];

    pub fn name(self) -> &'static str {
        self.0
    }

    pub fn is_signed(self) -> bool {
        self.0.starts_with('i')
    }

    /// Whether the width depends on the target.
    pub fn is_pointer_sized(self) -> bool {
        self.0.ends_with('e')
    }

    /// The width, taking a pointer's as 64.
    pub fn bits(self) -> u32 {
        self.0[1..].parse().unwrap_or(64)
    }

    pub fn unsigned(self) -> Self {
        Self(Self::ALL.into_iter().find(|name| name[1..] == self.0[1..]).unwrap_or(self.0))
    }

    pub fn range(self) -> std::ops::RangeInclusive<i128> {
        let bits = self.bits();
        if self.is_signed() { -(1 << (bits - 1))..=(1 << (bits - 1)) - 1 } else { 0..=(1 << bits) - 1 }
    }

    /// Whether the type holds `value` on every target.
    pub fn always_holds(self, value: i128) -> bool {
        let narrowest = if self.is_signed() { Self("i32") } else { Self("u32") };
        if self.is_pointer_sized() { narrowest } else { self }.range().contains(&value)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Length {
    Known(usize),
    Expr(Snippet),
    /// Written in a scope that we cannot name. rustc infers it; equal numbers mark equal lengths.
    Inferred(u32),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    Bool,
    Int(Int),
    Float(Float),
    /// A float for each of several iterations.
    Lanes(Float, u8),
    /// A `bool` for each lane.
    Mask,
    Array(Rc<Ty>, Length),
    Slice(Rc<Ty>),
    Vec(Rc<Ty>),
    Tuple(Rc<[Ty]>),
    Record(Rc<Record>),
    /// A reference, mutable or not. In the IR, only inside a parameter.
    Ref(bool, Rc<Ty>),
    /// A type that only rustc knows, with its spelling if that can be used here.
    Opaque(Option<Snippet>),
    /// An `Option`, which has no error, or, *early*, a `Result`.
    Fallible(Rc<Ty>, Option<Rc<Ty>>),
    /// *Early.* Not inferred yet.
    Var(u32),
}

impl Ty {
    pub const USIZE: Self = Self::Int(Int("usize"));
    pub const U32: Self = Self::Int(Int("u32"));
    pub const I32: Self = Self::Int(Int("i32"));
    pub const U8: Self = Self::Int(Int("u8"));
    pub const I64: Self = Self::Int(Int("i64"));
    pub const F64: Self = Self::Float(Float::F64);
    pub const UNKNOWN: Self = Self::Opaque(None);

    pub fn unit() -> Self {
        Self::Tuple(Rc::new([]))
    }

    /// The primitive type called `name`.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "bool" => Some(Self::Bool),
            "f32" => Some(Self::Float(Float::F32)),
            "f64" => Some(Self::F64),
            _ => Int::ALL.into_iter().find(|&int| int == name).map(|int| Self::Int(Int(int))),
        }
    }

    pub fn is_unit(&self) -> bool {
        matches!(self, Self::Tuple(fields) if fields.is_empty())
    }

    pub fn is_int(&self) -> bool {
        matches!(self, Self::Int(_))
    }

    pub fn is_opaque(&self) -> bool {
        matches!(self, Self::Opaque(_))
    }

    /// The precision of a float, or of lanes.
    pub fn float(&self) -> Option<Float> {
        match *self {
            Self::Float(float) | Self::Lanes(float, _) => Some(float),
            _ => None,
        }
    }

    pub fn is_float(&self) -> bool {
        self.float().is_some()
    }

    pub fn is_named_float(&self) -> bool {
        matches!(self.float(), Some(Float::Named(_)))
    }

    /// Whether an SSA value can have this type and be understood.
    pub fn is_scalar(&self) -> bool {
        matches!(self, Self::Bool | Self::Int(_) | Self::Float(_) | Self::Lanes(..) | Self::Mask)
    }

    pub fn element(&self) -> Option<&Ty> {
        match self {
            Self::Array(element, _) | Self::Slice(element) | Self::Vec(element) => Some(element),
            _ => None,
        }
    }

    pub fn element_or_unknown(&self) -> Ty {
        self.element().cloned().unwrap_or(Self::UNKNOWN)
    }

    pub fn project(&self, step: Step) -> Ty {
        match (self, step) {
            (Self::Tuple(fields), Step::Field(k)) => fields.get(k as usize).cloned(),
            (Self::Record(record), Step::Field(k)) => record.fields.get(k as usize).cloned(),
            (Self::Fallible(payload, None), Step::Field(0)) => Some(Self::Vec(payload.clone())),
            (Self::Ref(_, target), Step::Deref) => Some(Ty::clone(target)),
            (&Self::Lanes(float, _), Step::Index(_)) => Some(Self::Float(float)),
            (_, Step::Index(_) | Step::Strided(..)) => self.element().cloned(),
            (_, Step::Range(..)) => self.element().map(|element| Self::Slice(Rc::new(element.clone()))),
            _ => None,
        }
        .unwrap_or(Self::UNKNOWN)
    }

    /// Whether `test` holds of a type directly inside this one. Sealed fields do not count.
    pub fn any_part(&self, test: &impl Fn(&Ty) -> bool) -> bool {
        match self {
            Self::Array(inner, _) | Self::Slice(inner) | Self::Vec(inner) | Self::Ref(_, inner) => {
                test(inner)
            }
            Self::Tuple(fields) => fields.iter().any(test),
            Self::Record(record) => record
                .fields
                .iter()
                .any(|field| (record.layout() == Layout::Loose || field.is_plain()) && test(field)),
            Self::Fallible(value, error) => test(value) || error.as_deref().is_some_and(test),
            _ => false,
        }
    }

    /// Whether `test` holds of this type or of any inside it.
    pub fn any(&self, test: &impl Fn(&Ty) -> bool) -> bool {
        test(self) || self.any_part(&|part| part.any(test))
    }

    /// The same, without looking into records.
    fn any_outer(&self, test: &impl Fn(&Ty) -> bool) -> bool {
        test(self) || self.record().is_none() && self.any_part(&|part| part.any_outer(test))
    }

    /// The same type with `map` applied to each one directly inside it.
    pub fn map(&self, mut map: impl FnMut(&Ty) -> Ty) -> Ty {
        match self {
            Self::Array(element, length) => Self::Array(Rc::new(map(element)), length.clone()),
            Self::Slice(element) => Self::Slice(Rc::new(map(element))),
            Self::Vec(element) => Self::Vec(Rc::new(map(element))),
            Self::Ref(mutable, target) => Self::Ref(*mutable, Rc::new(map(target))),
            Self::Tuple(fields) => Self::Tuple(fields.iter().map(map).collect()),
            Self::Record(record) => {
                let [arguments, fields] =
                    [&record.arguments, &record.fields].map(|types| types.iter().map(&mut map).collect());
                Record { definition: record.definition.clone(), arguments, fields }.into()
            }
            Self::Fallible(value, error) => {
                Self::Fallible(Rc::new(map(value)), error.as_ref().map(|error| Rc::new(map(error))))
            }
            other => other.clone(),
        }
    }

    /// Whether it has floats that can vary.
    pub fn has_floats(&self) -> bool {
        self.any_outer(&|ty| ty.is_float() || ty.record().is_some_and(Record::has_floats))
    }

    /// Whether a float could be inside, seen or not.
    pub fn may_hold_floats(&self) -> bool {
        self.has_floats() || self.any_outer(&Self::is_opaque)
    }

    /// Whether it holds a `Vec`, an enum or a grid of any size, so that its shape can change.
    pub fn has_vectors(&self) -> bool {
        self.any(&|ty| matches!(ty, Self::Vec(_) | Self::Fallible(_, None)) || ty.rank().is_some())
    }

    /// Whether it only exists while a function is lowered, as separate parts.
    pub fn is_early(&self) -> bool {
        matches!(self, Self::Fallible(_, Some(_))) || self.has_layout(Layout::Loose)
    }

    /// Whether every part can be reached by a place.
    pub fn is_transparent(&self) -> bool {
        !self.any_outer(&|ty| ty.is_opaque() || ty.is_early())
    }

    /// Whether this is transparent data that borrows nothing, but in sealed fields.
    pub fn is_plain(&self) -> bool {
        !self.any_outer(&|ty| matches!(ty, Self::Opaque(_) | Self::Ref(..)) || ty.is_early())
    }

    /// The same type with `'_` for the lifetimes that its opaque parts name.
    pub fn without_lifetimes(&self) -> Ty {
        match self {
            Self::Opaque(Some(name)) if !name.is_elsewhere() => Self::Opaque(Some(Snippet::new(
                crate::front::spelling::without_lifetimes(name.tokens().clone()),
            ))),
            _ => self.map(Self::without_lifetimes),
        }
    }

    /// The size of a scalar on the tape.
    pub fn tape_bytes(&self) -> u64 {
        match *self {
            Self::Bool => 1,
            Self::Float(Float::F32) => 4,
            Self::Lanes(float, width) => Self::Float(float).tape_bytes() * u64::from(width),
            _ => 8,
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bool => write!(f, "bool"),
            Self::Int(int) => write!(f, "{}", int.name()),
            Self::Float(float) => write!(f, "{}", float.name()),
            Self::Lanes(float, width) => write!(f, "{}x{width}", float.name()),
            Self::Mask => write!(f, "mask"),
            Self::Array(element, Length::Known(length)) => write!(f, "[{element}; {length}]"),
            Self::Array(element, Length::Expr(length)) => write!(f, "[{element}; {}]", length.text()),
            Self::Array(element, Length::Inferred(_)) => write!(f, "[{element}; _]"),
            Self::Slice(element) => write!(f, "[{element}]"),
            Self::Vec(element) => write!(f, "Vec<{element}>"),
            Self::Tuple(fields) => {
                write!(f, "({})", fields.iter().map(Ty::to_string).collect::<Vec<_>>().join(", "))
            }
            Self::Record(record) => {
                let arguments: Vec<_> = record
                    .arguments
                    .iter()
                    .take(record.definition.constants.len().max(usize::from(record.layout() == Layout::Box)))
                    .map(Ty::to_string)
                    .collect();
                let arguments =
                    if arguments.is_empty() { String::new() } else { format!("<{}>", arguments.join(", ")) };
                write!(f, "{}{arguments}", record.definition.name)
            }
            Self::Ref(mutable, target) => write!(f, "&{}{target}", if *mutable { "mut " } else { "" }),
            Self::Opaque(Some(name)) => write!(f, "{}", name.text()),
            Self::Fallible(value, None) => write!(f, "Option<{value}>"),
            Self::Fallible(value, Some(error)) => write!(f, "Result<{value}, {error}>"),
            Self::Opaque(None) | Self::Var(_) => write!(f, "_"),
        }
    }
}

/// The type as Rust, with `_` for what only rustc knows.
impl ToTokens for Ty {
    fn to_tokens(&self, out: &mut TokenStream) {
        let word = |name| Ident::new(name, Span::call_site()).into_token_stream();
        out.extend(match self {
            Self::Bool => word("bool"),
            Self::Int(int) => word(int.name()),
            Self::Float(float) => word(float.name()),
            Self::Lanes(float, width) => {
                let (float, width) = (word(float.name()), Literal::u8_unsuffixed(*width));
                quote!(__rt::Lanes<#float, #width>)
            }
            Self::Mask => quote!(__rt::Mask),
            Self::Array(element, length) => quote!([#element; #length]),
            Self::Record(record) => record.to_token_stream(),
            Self::Slice(element) => quote!([#element]),
            Self::Vec(element) => quote!(__rt::Vec<#element>),
            Self::Tuple(fields) => quote!((#(#fields,)*)),
            Self::Ref(false, target) => quote!(&#target),
            Self::Ref(true, target) => quote!(&mut #target),
            Self::Opaque(Some(name)) => name.tokens().clone(),
            Self::Fallible(value, None) => quote!(::core::option::Option<#value>),
            Self::Fallible(value, Some(error)) => quote!(::core::result::Result<#value, #error>),
            Self::Opaque(None) | Self::Var(_) => quote!(_),
        });
    }
}

impl ToTokens for Length {
    fn to_tokens(&self, out: &mut TokenStream) {
        out.extend(match self {
            Self::Known(length) => quote!(#length),
            Self::Expr(length) => quote!(#length),
            Self::Inferred(_) => quote!(_),
        });
    }
}

impl ToTokens for Record {
    fn to_tokens(&self, out: &mut TokenStream) {
        let (definition, types) = (&self.definition, &self.arguments);
        let lifetimes = std::iter::repeat_n(quote!('_), definition.lifetimes);
        let arguments = types.iter().zip(&definition.constants).map(|pair| match pair {
            (Ty::Array(_, Length::Expr(length)), true) => quote!({ #length }),
            (Ty::Array(_, length), true) => quote!(#length),
            (ty, _) => quote!(#ty),
        });
        out.extend(match (definition.layout, &definition.path) {
            (Layout::Box, _) => quote!(__rt::Box<#(#types)*>),
            (Layout::Abstract, Some(whole)) => quote!(#whole),
            (_, Some(path)) => quote!(#path<#(#lifetimes,)* #(#arguments),*>),
            (_, None) => quote!(_),
        });
    }
}

impl ToTokens for Snippet {
    fn to_tokens(&self, out: &mut TokenStream) {
        self.tokens().to_tokens(out);
    }
}
