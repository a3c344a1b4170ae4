//! An item's names that mean models, and the attribute that gives a crate models.

use super::mentions;
use super::subject::Subject;
use crate::front::unit::{MacroArguments, body_imports};
use crate::link::library;
use crate::link::provenance::Provenance;
use crate::link::registry::{Answer, Answers, Entry};
use crate::link::{self, Question};
use proc_macro2::TokenStream;
use syn::parse::ParseStream;
use syn::visit::{self, Visit};

syn::custom_keyword!(models);

/// `models(root)`
pub fn root(input: ParseStream) -> syn::Result<syn::Ident> {
    let list;
    input.parse::<models>()?;
    syn::parenthesized!(list in input);
    list.parse()
}

/// Files the contents of `module` as models of the crate `root`. They are never compiled.
pub fn register(root: &syn::Ident, module: &syn::ItemMod) -> syn::Result<TokenStream> {
    let Some((_, items)) = &module.content else {
        return Err(syn::Error::new(
            module.ident.span(),
            "the macro cannot see into another file; write the models here",
        ));
    };
    library::register(&root.to_string(), items);
    Ok(TokenStream::new())
}

/// The paths of the values and macros in an item, each with its spelling.
#[derive(Default)]
struct Values(Vec<(String, syn::Path)>);

impl Visit<'_> for Values {
    fn visit_expr_path(&mut self, value: &syn::ExprPath) {
        let (path, name) = (link::bare(&value.path), crate::front::spelling::last_name(&value.path));
        self.0.extend(name.starts_with(char::is_lowercase).then(|| (link::spelling(&path), path)));
        visit::visit_expr_path(self, value);
    }

    fn visit_macro(&mut self, mac: &syn::Macro) {
        self.0.push((format!("{}!", link::spelling(&mac.path)), mac.path.clone()));
        MacroArguments::parse(mac)
            .iter()
            .flat_map(MacroArguments::expressions)
            .for_each(|expr| self.visit_expr(expr));
    }
}

/// What the paths mean that are not known yet. A type has to have been looked up in vain first.
pub fn answers(subject: &Subject, entry: &Entry) -> Answers {
    if !library::any() {
        return Answers::new();
    }
    let mut values = Values::default();
    subject.members.iter().for_each(|member| values.visit_block(&member.function.block));
    let is_open = |spelling: &str| entry.answers.get(spelling).map(|answer| *answer == Answer::Nothing);
    let types =
        mentions::types(subject).into_iter().filter_map(|question| match (question.spelling(), question) {
            (spelling, Question::Path(path)) if is_open(&spelling) == Some(true) => Some((spelling, path)),
            _ => None,
        });
    let paths: std::collections::BTreeMap<_, _> =
        values.0.into_iter().filter(|(spelling, _)| is_open(spelling) != Some(false)).chain(types).collect();
    let own =
        subject.items.iter().chain(subject.members.iter().flat_map(|member| body_imports(&member.function)));
    let mut provenance = Provenance::new(entry.location.as_ref(), own);
    let find = |(spelling, path): (String, syn::Path)| {
        let path: Vec<_> = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        Some((spelling, provenance.find(&path)?))
    };
    paths.into_iter().filter_map(find).collect()
}
