//! The fallback for any expression: paste it, with our values in place of the variables that it mentions.

use super::foreign::{Pasted, captured_names, each_word, substitute};
use super::val::Val;
use super::{Lower, Lowered, Stop};
use crate::ir::{Reach, Snippet, Use};
use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Pat};

/// Methods of std's that change nothing. Any other may.
pub fn only_reads(method: &str) -> bool {
    const READERS: &[&str] = &[
        "len",
        "is_empty",
        "iter",
        "get",
        "first",
        "last",
        "contains",
        "contains_key",
        "clone",
        "to_vec",
        "to_owned",
        "to_string",
        "windows",
        "chunks",
        "chunks_exact",
        "as_slice",
        "as_ref",
        "starts_with",
        "ends_with",
        "concat",
        "binary_search",
        "binary_search_by",
        "partition_point",
        "is_sorted",
        "split_at",
        "split_first",
        "split_last",
        "partial_cmp",
        "total_cmp",
        "cmp",
        "eq",
        "capacity",
        "is_some",
        "is_none",
    ];
    READERS.contains(&method)
}

/// Whether a method of this name is taken to be std's, and neither to keep a value nor to recall one.
pub fn keeps_nothing(method: &str) -> bool {
    const OTHERS: &[&str] =
        &["unwrap", "expect", "unwrap_or", "reverse", "then", "is_lt", "is_le", "is_gt", "is_ge", "is_eq"];
    only_reads(method) && !["get", "clone", "to_owned", "as_ref"].contains(&method)
        || OTHERS.contains(&method)
        || crate::ir::methods::find(crate::ir::methods::Family::Floats, method).is_some()
}

/// What a method that we do not know may do with its receiver.
pub fn receiver_use(method: &str) -> Use {
    match method {
        _ if only_reads(method) => Use::Read,
        _ if method.starts_with("into") || method == "try_into" => Use::Move,
        _ => Use::Write,
    }
}

pub fn is_compound_assignment(op: &syn::BinOp) -> bool {
    use syn::BinOp::*;
    matches!(
        op,
        AddAssign(_)
            | SubAssign(_)
            | MulAssign(_)
            | DivAssign(_)
            | RemAssign(_)
            | BitXorAssign(_)
            | BitAndAssign(_)
            | BitOrAssign(_)
            | ShlAssign(_)
            | ShrAssign(_)
    )
}

/// Whether an identifier in a pattern binds a variable, rather than naming a constant or a variant.
pub fn is_binding(pattern: &syn::PatIdent) -> bool {
    // Variables in capitals are common in numerical code, so one that cannot be a name counts too.
    pattern.mutability.is_some()
        || pattern.by_ref.is_some()
        || !pattern.ident.to_string().starts_with(char::is_uppercase)
}

struct Rewriter<'l, 'a> {
    lower: &'l mut Lower<'a>,
    /// Variables that the expression declares itself.
    shadowed: Vec<String>,
    /// What the context does with the expression being visited.
    usage: Use,
    /// Loops and labels inside the expression, which its exits may target.
    targets: Vec<Option<String>>,
    closures: usize,
    callees: Vec<Snippet>,
    calls_out: bool,
    /// The variables that it changes, which cannot be read ahead of it.
    written: Vec<String>,
    failure: Option<Stop>,
}

pub struct Rewritten {
    pub code: TokenStream,
    /// The annotated functions that it may call.
    pub callees: Vec<Snippet>,
    /// Whether it may keep a value, or recall one.
    pub calls_out: bool,
}

impl Rewriter<'_, '_> {
    fn visit_as(&mut self, usage: Use, expr: &mut Expr) {
        self.usage = usage;
        self.visit_expr_mut(expr);
    }

    fn mention(&mut self, name: &str, usage: Use) -> Option<TokenStream> {
        let binding =
            self.lower.variable(name).filter(|_| !self.shadowed.iter().any(|other| other == name))?.clone();
        self.calls_out |= matches!(binding.val, Val::Closure(_));
        let ty = self.lower.type_of(&binding.val);
        self.lower.types.escape(&ty);
        self.written.extend((usage == Use::Write).then(|| name.to_string()));
        let is_changing = self.lower.types.is_scalar(&ty) && self.written.iter().any(|other| other == name);
        let usage = if is_changing { Use::Write } else { usage };
        let code = match (usage, binding.val) {
            (Use::Write, Val::Pointer(_)) => {
                self.lower.unsupported("cannot differentiate code that may redirect this reference unseen; give it a reborrow, `&*r`")
            }
            // Code in a closure or a branch may never run, so the variable is named rather than emptied beforehand.
            (Use::Move, val @ Val::Place(_)) => self.lower.quote_place(val, usage),
            (Use::Move, val) => self.lower.quote(val),
            (_, val) => self.lower.quote_place(val, usage),
        };
        code.map_err(|stop| self.failure = Some(stop)).ok()
    }

    fn nested(&mut self, visit: impl FnOnce(&mut Self)) {
        let (shadowed, targets) = (self.shadowed.len(), self.targets.len());
        visit(self);
        self.shadowed.truncate(shadowed);
        self.targets.truncate(targets);
    }

    fn enter_loop(&mut self, label: Option<&syn::Label>) {
        self.targets.extend([None, label.map(|label| label.name.ident.to_string())]);
    }

    fn leave_by(&mut self, contained: bool, exit: &impl syn::spanned::Spanned) {
        if !contained && self.closures == 0 {
            self.failure = Some(Stop::Unsupported(exit.span(), String::new()));
        }
    }

    /// A macro's variables are bound under their own names where that copies nothing, since it may want identifiers.
    fn rewrite_macro(&mut self, mac: &syn::Macro) -> TokenStream {
        let (mut bound, mut lets) = (Vec::new(), Vec::new());
        let mut substituted = Vec::new();
        let mut captured = Vec::new();
        collect_captures(mac.tokens.clone(), &mut captured);
        let harmless = super::macros::std_name(mac)
            .is_some_and(|name| !name.starts_with("write") && name != "vec")
            && !may_mutate(&mac.tokens);
        let usage = if harmless { Use::Read } else { Use::Write };
        each_word(without_members(mac.tokens.clone()), &mut |word| {
            let Some(binding) =
                self.lower.variable(word).filter(|_| !bound.iter().any(|other| other == word)).cloned()
            else {
                return;
            };
            bound.push(word.to_string());
            let by_value = matches!(binding.val, Val::Value(_) | Val::Ref(..)) && word != "self";
            let ident = &binding.ident;
            if by_value {
                lets.extend(self.mention(word, usage).map(|code| quote!(let #ident = #code;)));
            } else {
                substituted.push(word.to_string());
                if captured.iter().any(|name| name == word) && word != "self" {
                    lets.extend(self.mention(word, Use::Read).map(|code| quote!(let #ident = &#code;)));
                }
            }
        });
        let mut mac = mac.clone();
        mac.tokens = substitute_variables(mac.tokens, &mut |name| {
            substituted.iter().any(|other| other == name).then(|| self.mention(name, usage))?
        });
        if super::macros::std_name(&mac).is_some() {
            quote!({ #(#lets)* #mac })
        } else {
            // Inside a closure of this type, a `return` or `break` that the macro hides does not compile.
            quote!(__rt::contain(|| __rt::Contained({ #(#lets)* #mac })))
        }
    }
}

fn collect_captures(tokens: TokenStream, out: &mut Vec<String>) {
    for tree in tokens {
        match tree {
            TokenTree::Literal(literal) => out.extend(captured_names(&literal.to_string()).map(String::from)),
            TokenTree::Group(group) => collect_captures(group.stream(), out),
            _ => {}
        }
    }
}

/// Whether tokens hold a call or a mutable borrow.
fn may_mutate(tokens: &TokenStream) -> bool {
    tokens.clone().into_iter().any(|tree| {
        matches!(tree, TokenTree::Group(_)) || matches!(tree, TokenTree::Ident(word) if word == "mut")
    })
}

/// Replaces the identifiers that can be variables: not fields, methods, path segments or named arguments.
fn substitute_variables(
    tokens: TokenStream,
    replace: &mut impl FnMut(&str) -> Option<TokenStream>,
) -> TokenStream {
    let trees: Vec<_> = tokens.into_iter().collect();
    let punct = |at: Option<usize>| match at.and_then(|at| trees.get(at)) {
        Some(TokenTree::Punct(punct)) => {
            Some((punct.as_char(), punct.spacing() == proc_macro2::Spacing::Joint))
        }
        _ => None,
    };
    let rewritten = trees.iter().enumerate().map(|(at, tree)| match tree {
        TokenTree::Group(group) => {
            let mut rebuilt =
                proc_macro2::Group::new(group.delimiter(), substitute_variables(group.stream(), replace));
            rebuilt.set_span(group.span());
            rebuilt.into_token_stream()
        }
        TokenTree::Ident(ident) => {
            let (before, earlier, after) =
                (punct(at.checked_sub(1)), punct(at.checked_sub(2)), punct(Some(at + 1)));
            let is_member =
                matches!((earlier, before), (Some((':', true)), Some((':', _))) | (_, Some(('\'', _))))
                    || matches!(before, Some(('.', _))) && earlier != Some(('.', true));
            let is_name = matches!(after, Some((':', _) | ('!', false)))
                || before == Some((',', false)) && after == Some(('=', false));
            (!is_member && !is_name)
                .then(|| replace(&ident.to_string()))
                .flatten()
                .unwrap_or_else(|| ident.to_token_stream())
        }
        other => other.to_token_stream(),
    });
    rewritten.collect()
}

/// The literals of `tokens`, and the identifiers that can be variables.
fn without_members(tokens: TokenStream) -> TokenStream {
    let mut kept = substitute(tokens.clone(), &mut |_| Some(TokenStream::new()));
    substitute_variables(tokens, &mut |name| {
        kept.extend(name.parse::<TokenStream>().ok());
        None
    });
    kept
}

impl VisitMut for Rewriter<'_, '_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let usage = std::mem::replace(&mut self.usage, Use::Move);
        self.calls_out |= match expr {
            Expr::MethodCall(call) => !keeps_nothing(&call.method.to_string()),
            Expr::Binary(binary) => is_compound_assignment(&binary.op),
            _ => matches!(
                expr,
                Expr::Call(_)
                    | Expr::Macro(_)
                    | Expr::Unsafe(_)
                    | Expr::Assign(_)
                    | Expr::ForLoop(_)
                    | Expr::Block(_)
            ),
        };
        let within = if usage == Use::Move { Use::Read } else { usage };
        match expr {
            Expr::Path(path) => {
                if let Some(code) =
                    path.path.get_ident().and_then(|name| self.mention(&name.to_string(), usage))
                {
                    *expr = Expr::Verbatim(code);
                }
            }
            Expr::Macro(inner) => *expr = Expr::Verbatim(self.rewrite_macro(&inner.mac)),
            Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
                self.visit_as(usage, expr)
            }
            Expr::Field(syn::ExprField { base, .. })
            | Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr: base, .. }) => {
                self.visit_as(within, base);
            }
            Expr::Index(index) => {
                self.visit_as(within, &mut index.expr);
                self.visit_as(Use::Move, &mut index.index);
            }
            Expr::Reference(to) => {
                self.visit_as(if to.mutability.is_some() { Use::Write } else { Use::Read }, &mut to.expr)
            }
            Expr::RawAddr(to) => self.visit_as(Use::Write, &mut to.expr),
            Expr::Tuple(syn::ExprTuple { elems, .. }) | Expr::Array(syn::ExprArray { elems, .. }) => {
                elems.iter_mut().for_each(|element| self.visit_as(usage, element));
            }
            Expr::Assign(assign) => {
                self.visit_as(Use::Write, &mut assign.left);
                self.visit_as(Use::Move, &mut assign.right);
            }
            Expr::Binary(binary) => {
                let compares =
                    super::operator::convert(&binary.op).is_some_and(crate::ir::Binary::is_comparison);
                let usage = if compares { Use::Read } else { Use::Move };
                self.visit_as(
                    if is_compound_assignment(&binary.op) { Use::Write } else { usage },
                    &mut binary.left,
                );
                self.visit_as(usage, &mut binary.right);
            }
            Expr::MethodCall(call) => {
                let name = call.method.to_string();
                let numeric = crate::ir::methods::find(crate::ir::methods::Family::Floats, &name).is_some();
                self.visit_as(if numeric { Use::Read } else { receiver_use(&name) }, &mut call.receiver);
                call.args.iter_mut().for_each(|arg| self.visit_as(Use::Move, arg));
            }
            Expr::Call(call) => {
                if let Expr::Path(path) = &*call.func {
                    self.callees.extend(self.lower.linkable(path));
                }
                self.visit_as(Use::Write, &mut call.func);
                call.args.iter_mut().for_each(|arg| self.visit_as(Use::Move, arg));
            }
            Expr::Struct(literal) => {
                for field in &mut literal.fields {
                    field.colon_token.get_or_insert_default();
                }
                visit_mut::visit_expr_struct_mut(self, literal);
            }
            Expr::Let(test) => {
                self.visit_as(scrutinee_use(&test.pat), &mut test.expr);
                self.visit_pat_mut(&mut test.pat);
            }
            Expr::Match(choice) => {
                let writes = choice.arms.iter().any(|arm| scrutinee_use(&arm.pat) == Use::Write);
                self.visit_as(if writes { Use::Write } else { Use::Move }, &mut choice.expr);
                choice.arms.iter_mut().for_each(|arm| self.nested(|this| this.visit_arm_mut(arm)));
            }
            Expr::If(branch) => {
                self.nested(|this| {
                    this.visit_expr_mut(&mut branch.cond);
                    this.visit_block_mut(&mut branch.then_branch);
                });
                branch.else_branch.iter_mut().for_each(|(_, other)| self.visit_expr_mut(other));
            }
            Expr::ForLoop(each) => self.nested(|this| {
                this.visit_expr_mut(&mut each.expr);
                this.enter_loop(each.label.as_ref());
                this.visit_pat_mut(&mut each.pat);
                this.visit_block_mut(&mut each.body);
            }),
            Expr::While(syn::ExprWhile { label, .. }) | Expr::Loop(syn::ExprLoop { label, .. }) => {
                let label = label.clone();
                self.nested(|this| {
                    this.enter_loop(label.as_ref());
                    visit_mut::visit_expr_mut(this, expr);
                });
            }
            Expr::Block(block) => self.nested(|this| {
                this.targets.extend(block.label.as_ref().map(|label| Some(label.name.ident.to_string())));
                this.visit_block_mut(&mut block.block);
            }),
            Expr::Closure(_) | Expr::Async(_) => self.nested(|this| {
                this.closures += 1;
                visit_mut::visit_expr_mut(this, expr);
                this.closures -= 1;
            }),
            Expr::Break(syn::ExprBreak { label, .. }) | Expr::Continue(syn::ExprContinue { label, .. }) => {
                let contained = self.targets.contains(&label.as_ref().map(|label| label.ident.to_string()));
                self.leave_by(contained, expr);
                visit_mut::visit_expr_mut(self, expr);
            }
            Expr::Return(_) | Expr::Try(_) => {
                self.leave_by(false, expr);
                visit_mut::visit_expr_mut(self, expr);
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
        self.usage = Use::Move;
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        self.nested(|this| visit_mut::visit_block_mut(this, block));
    }

    fn visit_stmt_mut(&mut self, stmt: &mut syn::Stmt) {
        match stmt {
            syn::Stmt::Item(_) => {}
            syn::Stmt::Macro(inner) => {
                *stmt = syn::Stmt::Expr(Expr::Verbatim(self.rewrite_macro(&inner.mac)), inner.semi_token)
            }
            syn::Stmt::Local(local) => {
                if let Some(init) = &mut local.init {
                    self.visit_as(scrutinee_use(&local.pat), &mut init.expr);
                    init.diverge.iter_mut().for_each(|(_, other)| self.visit_expr_mut(other));
                }
                self.visit_pat_mut(&mut local.pat);
            }
            syn::Stmt::Expr(expr, _) => self.visit_expr_mut(expr),
        }
    }

    fn visit_pat_ident_mut(&mut self, binding: &mut syn::PatIdent) {
        self.shadowed.push(binding.ident.to_string());
        visit_mut::visit_pat_ident_mut(self, binding);
    }
}

/// What matching against `pattern` does to the matched value.
fn scrutinee_use(pattern: &Pat) -> Use {
    if pattern.to_token_stream().to_string().contains("ref mut") { Use::Write } else { Use::Move }
}

impl<'a> Lower<'a> {
    /// The code of `expr` around our values.
    pub(super) fn rewrite(&mut self, expr: &Expr) -> Lowered<Rewritten> {
        let start = self.b.insts().len();
        let (rewritten, written) = self.rewrite_knowing(expr, Vec::new());
        if written.is_empty() {
            return rewritten;
        }
        self.b.insts().truncate(start);
        self.rewrite_knowing(expr, written).0
    }

    /// Also returns the variables that it changes, starting from those in `written`.
    fn rewrite_knowing(&mut self, expr: &Expr, written: Vec<String>) -> (Lowered<Rewritten>, Vec<String>) {
        let mut rewriter = Rewriter {
            lower: self,
            shadowed: Vec::new(),
            usage: Use::Move,
            targets: Vec::new(),
            closures: 0,
            callees: Vec::new(),
            calls_out: false,
            written,
            failure: None,
        };
        let mut expr = expr.clone();
        rewriter.visit_expr_mut(&mut expr);
        let Rewriter { callees, calls_out, written, failure, .. } = rewriter;
        (
            failure.map_or(
                Ok(Rewritten { code: self.scoped(expr.into_token_stream()), callees, calls_out }),
                Err,
            ),
            written,
        )
    }

    /// Pastes `expr`. If a derivative needs it, the user gets `complaint` at `span`.
    pub(super) fn verbatim(
        &mut self,
        expr: &'a Expr,
        span: proc_macro2::Span,
        complaint: String,
    ) -> Lowered<Val<'a>> {
        let Ok(Rewritten { code, callees, calls_out }) = self.rewrite(expr) else {
            return Err(Stop::Unsupported(span, complaint));
        };
        let ty = self.origin(expr);
        self.b.span = span;
        Ok(self.paste(
            code,
            ty,
            Pasted { callees, ..Pasted::new(if calls_out { Reach::World } else { Reach::Local }, complaint) },
        ))
    }
}
