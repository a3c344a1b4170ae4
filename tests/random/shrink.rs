//! Makes a failing program small. Edits know nothing of types: rustc rejects those that make no sense.

use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Item, Stmt, parse_quote};

/// How many edits are tried in one compilation.
const ATTEMPTS: usize = 24;

/// Edits `program` while it keeps failing. `first_failing` finds the position of a candidate that does.
pub fn shrink(source: &str, mut first_failing: impl FnMut(&[String]) -> Option<usize>) -> String {
    let mut program = syn::parse_file(source).expect("the program parses");
    loop {
        let before = prettyplease::unparse(&program);
        for grain in [Grain::Statements, Grain::Expressions] {
            let mut next = 0;
            loop {
                let mut candidates: Vec<_> =
                    (next..next + ATTEMPTS).map_while(|k| edited(&program, grain, k)).collect();
                if candidates.is_empty() {
                    break;
                }
                match first_failing(&candidates.iter().map(prettyplease::unparse).collect::<Vec<_>>()) {
                    Some(position) => (program, next) = (candidates.swap_remove(position), next + position),
                    None => next += ATTEMPTS,
                }
            }
        }
        if prettyplease::unparse(&program) == before {
            return before;
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Grain {
    Statements,
    Expressions,
}

/// The program after its edit number `k`, if it has that many.
fn edited(program: &syn::File, grain: Grain, k: usize) -> Option<syn::File> {
    let (mut program, mut editor) = (program.clone(), Editor { grain, left: Some(k) });
    editor.visit_file_mut(&mut program);
    editor.left.is_none().then_some(program)
}

struct Editor {
    grain: Grain,
    /// How many edits are still to be passed over. Nothing, once one is made.
    left: Option<usize>,
}

impl Editor {
    /// Counts an edit, and tells whether it is the one to make.
    fn is_due(&mut self, grain: Grain) -> bool {
        let is_due = self.grain == grain && self.left == Some(0);
        self.left = self.left.and_then(|left| left.checked_sub(usize::from(self.grain == grain)));
        is_due
    }

    fn edit_items(&mut self, items: &mut Vec<Item>) {
        items.retain(|item| matches!(item, Item::Use(_) | Item::Mod(_)) || !self.is_due(Grain::Statements));
    }
}

impl VisitMut for Editor {
    fn visit_file_mut(&mut self, file: &mut syn::File) {
        self.edit_items(&mut file.items);
        visit_mut::visit_file_mut(self, file);
    }

    fn visit_item_mod_mut(&mut self, module: &mut syn::ItemMod) {
        module.content.iter_mut().for_each(|(_, items)| self.edit_items(items));
        visit_mut::visit_item_mod_mut(self, module);
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        for position in (0..block.stmts.len()).rev() {
            let mut inside = Children::default();
            visit_mut::visit_stmt_mut(&mut inside, &mut block.stmts[position]);
            let replacements = std::iter::once(Vec::new()).chain(inside.blocks);
            if let Some(stmts) = replacements.into_iter().find(|_| self.is_due(Grain::Statements)) {
                block.stmts.splice(position..=position, stmts);
            }
        }
        visit_mut::visit_block_mut(self, block);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if self.grain == Grain::Expressions && !matches!(expr, Expr::Path(_) | Expr::Lit(_)) {
            let mut inside = Children::default();
            visit_mut::visit_expr_mut(&mut inside, expr);
            let replacements = std::iter::once(parse_quote!(k)).chain(inside.operands);
            if let Some(smaller) = replacements.into_iter().find(|_| self.is_due(Grain::Expressions)) {
                *expr = smaller;
            }
        }
        visit_mut::visit_expr_mut(self, expr);
    }
}

/// The outermost expressions in a node, and the outermost blocks.
#[derive(Default)]
struct Children {
    operands: Vec<Expr>,
    blocks: Vec<Vec<Stmt>>,
    is_in_operand: bool,
}

impl VisitMut for Children {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let was_in_operand = std::mem::replace(&mut self.is_in_operand, true);
        if !was_in_operand {
            self.operands.push(expr.clone());
        }
        visit_mut::visit_expr_mut(self, expr);
        self.is_in_operand = was_in_operand;
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        match &block.stmts[..] {
            [Stmt::Expr(value, None)] if !self.is_in_operand => self.operands.push(value.clone()),
            stmts => self.blocks.push(stmts.to_vec()),
        }
    }
}

#[test]
fn keeps_only_what_the_failure_needs() {
    let source =
        "fn g() {} fn f(k: f64) { let a = 1; for i in 0..3 { if a > i { b = c * (k.tan() + 2.0); } d(); } }";
    let small = shrink(source, |candidates| candidates.iter().position(|source| source.contains(".tan()")));
    assert_eq!(small, "fn f(k: f64) {\n    k.tan();\n}\n");
}
