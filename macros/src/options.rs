//! The arguments of `#[differentiate(..)]`.

use proc_macro2::{Span, TokenStream};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Error, Ident, Token};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Tangent,
    Adjoint,
    Gradient,
    Pullback,
    Tangents,
    Jacobian(Storage),
    Hessian(Storage),
    Hvp,
    Check,
}

/// Where a matrix of derivatives goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// A new `Matrix`.
    Matrix,
    /// The caller's slice.
    Buffer,
    /// The caller's `SparseMatrix`.
    Sparse,
}

impl Mode {
    pub const ALL: [(Self, &str); 13] = [
        (Self::Tangent, "tangent"),
        (Self::Adjoint, "adjoint"),
        (Self::Gradient, "gradient"),
        (Self::Pullback, "pullback"),
        (Self::Tangents, "tangents"),
        (Self::Jacobian(Storage::Matrix), "jacobian"),
        (Self::Jacobian(Storage::Buffer), "jacobian_into"),
        (Self::Jacobian(Storage::Sparse), "sparse_jacobian"),
        (Self::Hessian(Storage::Matrix), "hessian"),
        (Self::Hessian(Storage::Buffer), "hessian_into"),
        (Self::Hessian(Storage::Sparse), "sparse_hessian"),
        (Self::Hvp, "hvp"),
        (Self::Check, "check"),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL.into_iter().find(|&(mode, _)| mode == self).expect("all modes are listed").1
    }

    pub fn is_second_order(self) -> bool {
        matches!(self, Self::Hessian(_) | Self::Hvp)
    }

    /// Whether it takes several directions through the function.
    pub fn has_directions(self) -> bool {
        matches!(self, Self::Tangents | Self::Jacobian(_) | Self::Hessian(_))
    }
}

/// What `explain` prints.
#[derive(Clone, Copy)]
pub enum Topic {
    Report,
    Code,
    Ir,
}

impl Topic {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let word: Ident = input.parse()?;
        match &*word.to_string() {
            "report" => Ok(Self::Report),
            "code" => Ok(Self::Code),
            "ir" => Ok(Self::Ir),
            _ => Err(Error::new(word.span(), "expected `report`, `code` or `ir`")),
        }
    }
}

/// The functions that `rule(..)` names.
const RULE_PARTS: [&str; 3] = ["tangent", "forward", "backward"];

/// `(name = value, ..)`
fn assignments<T: Parse>(input: ParseStream) -> syn::Result<Vec<(Ident, T)>> {
    let list;
    syn::parenthesized!(list in input);
    let one =
        |input: ParseStream| Ok((Ident::parse_any(input)?, input.parse::<Token![=]>().and(input.parse())?));
    Ok(list.parse_terminated(one, Token![,])?.into_iter().collect())
}

/// Which parameters the user named, and what for.
#[derive(Clone, Default)]
pub enum Selection {
    #[default]
    ByType,
    Wrt(Vec<Ident>),
    Constant(Vec<Ident>),
}

#[derive(Clone, Default)]
pub struct Options {
    pub modes: Vec<(Mode, Span)>,
    /// Whether the modes are the default ones, as none is listed.
    pub is_bare: bool,
    /// Whether other items' second derivatives can call it, though it lists none of its own.
    pub is_second_order: bool,
    pub selection: Selection,
    /// Whether the primal's bits may differ from the plain function's.
    pub fast_math: bool,
    pub explain: Vec<Topic>,
    /// The partial derivative for each active parameter, if the function has a rule.
    pub partials: Vec<(Ident, syn::Expr)>,
    /// The functions that are its derivatives, in the order of [`RULE_PARTS`], or none.
    pub rule: Vec<syn::ExprPath>,
    /// The path of this crate, if the dependency is renamed.
    pub krate: Option<syn::Path>,
}

impl Options {
    /// Parses the arguments of an attribute on a function, where `check` or no mode brings `tangent, adjoint`.
    pub fn for_function(tokens: TokenStream) -> syn::Result<Self> {
        let mut options = Self::parse.parse2(tokens)?;
        options.is_bare = options.modes.is_empty();
        if options.is_bare || options.has(Mode::Check) {
            for mode in [Mode::Tangent, Mode::Adjoint] {
                options.modes.extend((!options.has(mode)).then(|| (mode, Span::call_site())));
            }
        }
        Ok(options)
    }

    /// Whether the function's derivatives are given, so that its body is not followed.
    pub fn has_rule(&self) -> bool {
        !self.partials.is_empty() || !self.rule.is_empty()
    }

    fn has(&self, mode: Mode) -> bool {
        self.modes.iter().any(|&(listed, _)| listed == mode)
    }

    /// Parses the arguments of an attribute on a method of a trait, or of its `impl`.
    pub fn for_trait_method(tokens: TokenStream) -> syn::Result<Self> {
        let options = Self::parse.parse2(tokens)?;
        let message = "a trait has no place for derivatives; call this method from an annotated function";
        options.modes.first().map_or(Ok(()), |&(_, span)| Err(Error::new(span, message))).map(|()| options)
    }

    /// Parses the arguments of an attribute on a `mod`, an `impl` or a trait.
    pub fn for_module(tokens: TokenStream) -> syn::Result<Self> {
        let options = Self::parse.parse2(tokens.clone())?;
        if !options.modes.is_empty()
            || options.fast_math
            || options.has_rule()
            || !options.explain.is_empty()
            || options.is_second_order
            || !matches!(options.selection, Selection::ByType)
        {
            return Err(Error::new_spanned(tokens, "these options belong on a function inside"));
        }
        Ok(options)
    }

    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut options = Self::default();
        while !input.is_empty() {
            options.parse_one(input)?;
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(options)
    }

    fn parse_one(&mut self, input: ParseStream) -> syn::Result<()> {
        let word = Ident::parse_any(input)?;
        let fail = |message: String| Err(Error::new(word.span(), message));
        if let Some((mode, _)) = Mode::ALL.into_iter().find(|(_, name)| word == name) {
            if self.has(mode) {
                return fail(format!("`{word}` is listed twice"));
            }
            self.modes.push((mode, word.span()));
        } else if word == "wrt" || word == "constant" {
            if !matches!(self.selection, Selection::ByType) {
                return fail("give one list of parameters: either `wrt(..)` or `constant(..)`".into());
            }
            let list;
            syn::parenthesized!(list in input);
            let names = list.parse_terminated(Ident::parse_any, Token![,])?.into_iter().collect();
            self.selection = if word == "wrt" { Selection::Wrt(names) } else { Selection::Constant(names) };
        } else if (word == "partials" || word == "rule") && self.has_rule() {
            return fail("give one rule: either `partials(..)` or `rule(..)`".into());
        } else if word == "partials" {
            self.partials = assignments(input)?;
        } else if word == "rule" {
            let given = assignments::<syn::ExprPath>(input)?;
            let find = |part| given.iter().find(|(name, _)| name == part).map(|(_, path)| path.clone());
            self.rule = RULE_PARTS.into_iter().filter_map(find).collect();
            if [self.rule.len(), given.len()] != [RULE_PARTS.len(); 2] {
                return fail(
                    "a rule names three functions: `rule(tangent = .., forward = .., backward = ..)`".into(),
                );
            }
        } else if word == "fast_math" {
            self.fast_math = true;
        } else if word == "explain" && input.peek(syn::token::Paren) {
            let list;
            syn::parenthesized!(list in input);
            self.explain.extend(list.parse_terminated(Topic::parse, Token![,])?);
        } else if word == "explain" {
            self.explain.push(Topic::Report);
        } else if word == "second_order" {
            self.is_second_order = true;
        } else if word == "crate" {
            input.parse::<Token![=]>()?;
            self.krate = Some(syn::Path::parse_mod_style(input)?);
        } else {
            return fail(format!("unknown option `{word}`; {}", advice(&word.to_string())));
        }
        Ok(())
    }
}

/// The option that `word` most likely stands for, or else all of them.
fn advice(word: &str) -> String {
    let options = Mode::ALL.map(|(_, name)| name).into_iter().chain([
        "second_order",
        "wrt(..)",
        "constant(..)",
        "partials(..)",
        "rule(..)",
        "fast_math",
        "explain",
        "crate = path",
    ]);
    let word = match word {
        "forward" | "jvp" => "tangent",
        "reverse" | "backward" | "vjp" => "adjoint",
        "grad" => "gradient",
        "const" => "constant",
        other => &other.to_lowercase(),
    };
    let distance =
        |option: &&str| strsim::osa_distance(word, option.split(['(', ' ']).next().unwrap_or(option));
    match options.clone().min_by_key(distance) {
        Some(option) if distance(&option) <= word.len().div_ceil(3) => format!("did you mean `{option}`?"),
        _ => format!("expected one of `{}`", options.collect::<Vec<_>>().join("`, `")),
    }
}
