//! What the text of the user's source files says about an item's surroundings.
//!
//! A type alias, a plain function and the header of an `impl` carry no attribute, so no lookup finds them. They are read from the text
//! instead. rustc checks them, since the generated code has to agree with the real types.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::SystemTime;

/// A position in a source file. Lines and columns count from one.
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    pub file: PathBuf,
    pub line: usize,
    pub column: usize,
}

/// The code around a location.
#[derive(Clone, Copy, PartialEq)]
pub enum Vicinity {
    Module,
    File,
    Package,
}

impl Vicinity {
    pub const ALL: [Self; 3] = [Self::Module, Self::File, Self::Package];
}

/// A pair of braces.
struct Block {
    /// From the end of the item or statement before it.
    header: Range<usize>,
    end: usize,
    /// Whether it holds the tokens of a macro, which may end up anywhere.
    is_in_macro: bool,
}

struct Declaration {
    keyword: &'static str,
    name: String,
    /// Where its attributes start.
    start: usize,
    at: usize,
}

/// A file, with its comments blanked out.
#[derive(Default)]
struct Outline {
    text: String,
    lines: Vec<usize>,
    blocks: Vec<Block>,
    declarations: Vec<Declaration>,
}

const TYPE_KEYWORDS: [&str; 5] = ["type", "struct", "enum", "trait", "union"];
const OTHER_KEYWORDS: [&str; 3] = ["const", "use", "fn"];

/// The length of the comment or the literal that `rest` starts with, if it does.
fn opaque_length(rest: &str) -> Option<usize> {
    let bytes = rest.as_bytes();
    match bytes {
        [b'/', b'/', ..] => Some(rest.find('\n').unwrap_or(rest.len())),
        [b'/', b'*', ..] => {
            let (mut depth, mut at) = (1, 2);
            while depth > 0 && at < bytes.len() {
                let step =
                    i32::from(bytes[at..].starts_with(b"/*")) - i32::from(bytes[at..].starts_with(b"*/"));
                (depth, at) = (depth + step, at + 1 + usize::from(step != 0));
            }
            Some(at)
        }
        [b'"', ..] | [b'\'', b'\\', ..] => {
            let mut at = 1;
            while at < bytes.len() && bytes[at] != bytes[0] {
                at += 1 + usize::from(bytes[at] == b'\\');
            }
            Some((at + 1).min(rest.len()))
        }
        [b'\'', ..] => rest.char_indices().nth(2).filter(|&(_, c)| c == '\'').map(|(at, _)| at + 1),
        [b'r', b'#' | b'"', ..] | [b'b' | b'c', b'r', b'#' | b'"', ..] => {
            let inside = rest.trim_start_matches(['b', 'c', 'r']);
            let hashes = &inside[..inside.len() - inside.trim_start_matches('#').len()];
            let body = inside[hashes.len()..].strip_prefix('"')?;
            Some(rest.len() - body.len() + body.find(&format!("\"{hashes}"))? + 1 + hashes.len())
        }
        _ => None,
    }
}

fn word(text: &str) -> &str {
    &text[..text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len())]
}

impl Outline {
    fn new(source: &str) -> Self {
        let lines = [0].into_iter().chain(source.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let mut outline = Self { lines, ..Self::default() };
        // For each open bracket: its block if it is a brace, whether it is in a macro, and where its item starts.
        let (mut open, mut start, mut at) = (Vec::<(Option<usize>, bool, usize)>::new(), 0, 0);
        while let Some(first) = source[at..].chars().next() {
            let (rest, in_macro) = (&source[at..], open.last().is_some_and(|&(_, in_macro, _)| in_macro));
            let token =
                &rest[..opaque_length(rest).unwrap_or_else(|| word(rest).len().max(first.len_utf8()))];
            match token {
                "{" | "(" | "[" => {
                    let before = outline.text.trim_end();
                    let name = before.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').trim_end();
                    let is_in_macro = in_macro || before.ends_with('!') || name.ends_with("macro_rules!");
                    open.push(((token == "{").then_some(outline.blocks.len()), is_in_macro, start));
                    if token == "{" {
                        outline.blocks.push(Block { header: start..at, end: source.len(), is_in_macro });
                        start = at + 1;
                    }
                }
                "}" | ")" | "]" => match open.pop() {
                    Some((Some(block), ..)) => (outline.blocks[block].end, start) = (at, at + 1),
                    Some((None, _, outer)) => start = outer,
                    None => {}
                },
                ";" => start = at + 1,
                _ => outline.declarations.extend(
                    TYPE_KEYWORDS.into_iter().chain(OTHER_KEYWORDS).find(|&keyword| keyword == token).map(
                        |keyword| Declaration {
                            keyword,
                            name: word(rest[token.len()..].trim_start()).into(),
                            start,
                            at,
                        },
                    ),
                ),
            }
            let is_comment = token.starts_with("//") || token.starts_with("/*");
            outline.text += &if is_comment { " ".repeat(token.len()) } else { token.into() };
            at += token.len();
        }
        outline
    }

    fn of(file: &Path) -> Option<Arc<Self>> {
        type Cache = HashMap<(PathBuf, SystemTime), Arc<Outline>>;
        static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);
        let version = (file.to_owned(), file.metadata().and_then(|metadata| metadata.modified()).ok()?);
        let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
        if !cache.contains_key(&version) {
            cache.retain(|(known, _), _| known != file);
            cache.insert(version.clone(), Arc::new(Self::new(&std::fs::read_to_string(file).ok()?)));
        }
        cache.get(&version).cloned()
    }

    /// The offset of a location, unless it is in a comment, as those of a doctest are.
    fn offset(&self, location: &Location) -> Option<usize> {
        let line = *self.lines.get(location.line.checked_sub(1)?)?;
        let (offset, first) = self.text[line..].char_indices().nth(location.column.checked_sub(1)?)?;
        (!first.is_whitespace()).then_some(line + offset)
    }

    /// The blocks around `at`, innermost first.
    fn around(&self, at: usize) -> impl Iterator<Item = &Block> {
        self.blocks.iter().rev().filter(move |block| block.header.end < at && at < block.end)
    }

    fn home(&self, at: usize) -> usize {
        self.around(at).next().map_or(0, |block| block.header.end + 1)
    }

    /// The starts of the blocks whose names are in scope at `at`: those around it, up to its module.
    fn scopes(&self, at: usize) -> Vec<usize> {
        let mut homes = Vec::new();
        for block in self.around(at) {
            homes.push(block.header.end + 1);
            if self.is_module(block) {
                return homes;
            }
        }
        [homes, vec![0]].concat()
    }

    fn is_module(&self, block: &Block) -> bool {
        self.text[block.header.clone()].split_whitespace().nth_back(1) == Some("mod")
    }

    fn is_associated(&self, declaration: &Declaration) -> bool {
        let header = self.around(declaration.at).next().map(|block| &self.text[block.header.clone()]);
        header.is_some_and(|header| {
            header
                .split(|c: char| !c.is_alphanumeric() && c != '_')
                .any(|word| word == "impl" || word == "trait")
        }) && !header.is_some_and(|header| header.contains("fn "))
    }

    fn named<'o>(&'o self, name: &'o str) -> impl Iterator<Item = &'o Declaration> {
        self.declarations.iter().filter(move |declaration| {
            declaration.name == name
                && TYPE_KEYWORDS.contains(&declaration.keyword)
                && !self.is_associated(declaration)
        })
    }

    /// A declaration up to its semicolon, with any `#[cfg]`.
    fn statement(&self, declaration: &Declaration) -> Option<String> {
        let mut depth = 0;
        let length = self.text[declaration.at..].find(|c| {
            depth += i32::from("[{".contains(c)) - i32::from("]}".contains(c));
            c == ';' && depth == 0 || depth < 0
        })?;
        let attributes = self.text[declaration.start..declaration.at].split_inclusive(']').map(str::trim);
        let conditions: String = attributes.filter(|attribute| attribute.starts_with("#[cfg(")).collect();
        Some(conditions + &self.text[declaration.at..=declaration.at + length])
    }

    /// The text of the aliases called `name` in the block that starts at `home`. `None` if that is some other type.
    fn aliases(&self, name: &str, home: usize) -> Option<String> {
        let text = |declaration: &Declaration| {
            (declaration.keyword == "type").then(|| self.statement(declaration))?
        };
        self.named(name).filter(|declaration| self.home(declaration.at) == home).map(text).collect()
    }
}

fn rust_files(directory: &Path, found: &mut Vec<PathBuf>) {
    let mut paths: Vec<_> =
        directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    for path in paths {
        if path.extension().is_some_and(|extension| extension == "rs") {
            found.push(path);
        } else if !path.is_symlink() {
            rust_files(&path, found);
        }
    }
}

impl Location {
    /// The start of the block around this location, unless a macro decides where its item goes.
    pub fn scope(&self) -> Option<Self> {
        let outline = Outline::of(&self.file)?;
        let at = outline.offset(self)?;
        let is_fixed = outline.around(at).next().is_none_or(|block| !block.is_in_macro);
        is_fixed.then(|| Self { line: 0, column: outline.home(at), ..self.clone() })
    }

    /// The positions of the declarations in the block around this location that start with `keyword`, and then any `name`.
    fn declarations(&self, keyword: &str, name: Option<&str>) -> Option<(Arc<Outline>, Vec<usize>)> {
        let (outline, scope) = Outline::of(&self.file).zip(self.scope())?;
        let is_wanted = |&position: &usize| {
            let declaration = &outline.declarations[position];
            declaration.keyword == keyword
                && name.is_none_or(|name| declaration.name == name)
                && outline.home(declaration.at) == scope.column
                && !outline.is_associated(declaration)
        };
        let found = (0..outline.declarations.len()).filter(is_wanted).collect();
        Some((outline, found))
    }

    /// The text of those.
    pub fn statements(&self, keyword: &str, name: Option<&str>) -> Vec<String> {
        let Some((outline, found)) = self.declarations(keyword, name) else { return Vec::new() };
        found.into_iter().filter_map(|position| outline.statement(&outline.declarations[position])).collect()
    }

    /// Whether the block around this location implements the trait `of_trait` for the type `name` by hand.
    pub fn implements(&self, of_trait: &str, name: &str) -> bool {
        Outline::of(&self.file).is_some_and(|outline| {
            let words = format!("{of_trait} for ");
            let mut places = outline.text.match_indices(&words).map(|(at, _)| at + words.len());
            let home = outline.offset(self).map(|at| {
                outline.around(at).next().map_or(0..outline.text.len(), |block| block.header.end..block.end)
            });
            places.any(|at| {
                word(&outline.text[at..]) == name && home.as_ref().is_none_or(|home| home.contains(&at))
            })
        })
    }

    /// Whether this location is certainly outside all functions.
    pub fn is_in_module(&self) -> bool {
        Outline::of(&self.file).is_some_and(|outline| {
            let is_module = |block: &Block| !block.is_in_macro && outline.is_module(block);
            outline.offset(self).is_some_and(|at| outline.around(at).all(is_module))
        })
    }

    /// The header of the block around this location.
    pub fn header(&self) -> Option<String> {
        let outline = Outline::of(&self.file)?;
        let block = outline.around(outline.offset(self)?).next()?;
        Some(outline.text[block.header.clone()].to_string())
    }

    /// The outline and the block that most likely declare the type `name`: the nearest around this location, or else
    /// the nearest in its file, or else the only one in its package.
    fn declarer(&self, name: &str) -> Option<(Arc<Outline>, usize)> {
        let outline = Outline::of(&self.file)?;
        let at = outline.offset(self).unwrap_or(0);
        let homes: Vec<_> = outline.around(at).map(|block| block.header.end + 1).chain([0]).collect();
        let distance = |declaration: &&Declaration| {
            let depth = homes.iter().position(|&home| home == outline.home(declaration.at));
            (depth.unwrap_or(usize::MAX), declaration.at.abs_diff(at))
        };
        if let Some(home) = outline.named(name).min_by_key(distance).map(|nearest| outline.home(nearest.at)) {
            return Some((outline, home));
        }
        let mut found = self.in_package(name);
        let (first, home) = found.pop()?;
        found
            .iter()
            .all(|(other, at)| other.aliases(name, *at) == first.aliases(name, home))
            .then_some((first, home))
    }

    fn package_files(&self) -> BTreeSet<PathBuf> {
        let mut files = Vec::new();
        let sources = std::env::var_os("CARGO_MANIFEST_DIR").map(|root| Path::new(&root).join("src"));
        let target = self
            .file
            .ancestors()
            .find(|directory| ["tests", "examples", "benches"].iter().any(|name| directory.ends_with(name)));
        sources.as_deref().into_iter().chain(target).for_each(|directory| rust_files(directory, &mut files));
        files.push(self.file.clone());
        files.iter().filter_map(|file| file.canonicalize().ok()).collect()
    }

    /// The `use` declarations in a vicinity of this location.
    pub fn imports(&self, vicinity: Vicinity) -> Vec<String> {
        let files =
            if vicinity == Vicinity::Package { self.package_files() } else { [self.file.clone()].into() };
        let imports = |outline: Arc<Outline>| -> Vec<_> {
            let homes =
                outline.offset(self).filter(|_| vicinity == Vicinity::Module).map(|at| outline.scopes(at));
            let is_near = |import: &&Declaration| {
                homes.as_ref().is_none_or(|homes| homes.contains(&outline.home(import.at)))
            };
            let imports = outline.declarations.iter().filter(|declaration| declaration.keyword == "use");
            imports.filter(is_near).filter_map(|import| outline.statement(import)).collect()
        };
        files.iter().filter_map(|file| Outline::of(file)).flat_map(imports).collect()
    }

    /// Whether this file has a function, a macro or a type called `name`.
    pub fn file_declares(&self, name: &str) -> bool {
        Outline::of(&self.file).is_some_and(|outline| {
            let is_free = |found: &Declaration| {
                found.keyword != "use" && found.name == name && !outline.is_associated(found)
            };
            outline.declarations.iter().any(is_free)
                || outline.text.contains(&format!("macro_rules! {name} "))
        })
    }

    /// The outline and the block of each type in this package that is called `name`.
    fn in_package(&self, name: &str) -> Vec<(Arc<Outline>, usize)> {
        let files = self.package_files();
        let declares = |file: &&PathBuf| {
            std::fs::read_to_string(file).is_ok_and(|text| {
                TYPE_KEYWORDS.iter().any(|keyword| text.contains(&format!("{keyword} {name}")))
            })
        };
        let homes = |outline: Arc<Outline>| -> Vec<_> {
            outline.named(name).map(|declaration| (outline.clone(), outline.home(declaration.at))).collect()
        };
        files.iter().filter(declares).filter_map(|file| Outline::of(file)).flat_map(homes).collect()
    }

    pub fn package_declares(&self, name: &str) -> bool {
        !self.in_package(name).is_empty()
    }

    /// The block that declares the type `name`, if that is the one that this location is in or opens, or one around it
    /// within its module.
    fn own_type(&self, name: &str, is_module: bool) -> Option<usize> {
        let outline = Outline::of(&self.file)?;
        let at = outline.offset(self)?;
        let opened = outline.blocks.iter().find(|block| is_module && block.header.contains(&at));
        let mut blocks = opened.into_iter().chain(outline.around(at));
        let declares = |home| outline.named(name).any(|declaration| outline.home(declaration.at) == home);
        match blocks.find(|block| outline.is_module(block) || declares(block.header.end + 1)) {
            Some(block) => Some(block.header.end + 1).filter(|&home| declares(home)),
            None => declares(0).then_some(0),
        }
    }

    /// Whether the source shows that the type `name` is the same in the items at two locations, each of which may be a
    /// module: both are beside its declaration, or the package has no other.
    pub fn is_one_type(name: &str, items: [(&Self, bool); 2]) -> bool {
        match items.map(|(location, is_module)| Some((&location.file, location.own_type(name, is_module)?))) {
            [Some(first), Some(second)] => first == second,
            _ => items.iter().all(|(location, _)| location.in_package(name).len() < 2),
        }
    }

    /// The signature of the one function called `name` in the block around this location.
    pub fn signature(&self, name: &str) -> Option<String> {
        let (outline, found) = self.declarations("fn", Some(name))?;
        let &[position] = &found[..] else { return None };
        let Declaration { start, at, .. } = outline.declarations[position];
        let body = outline.blocks.iter().find(|block| block.header.contains(&at))?;
        (!outline.text[start..at].contains("async")).then(|| outline.text[at..body.header.end].into())
    }

    /// The declarations of the alias that `name` most likely means here.
    pub fn alias(&self, name: &str) -> Option<String> {
        self.declarer(name).and_then(|(outline, home)| outline.aliases(name, home))
    }

    /// Whether `name` most likely means a trait with our attribute.
    pub fn is_annotated_trait(&self, name: &str) -> bool {
        self.declarer(name).is_some_and(|(outline, _)| {
            outline.named(name).any(|declaration| {
                let mut headers = outline
                    .around(declaration.at)
                    .take(1)
                    .map(|block| block.header.clone())
                    .chain(std::iter::once(declaration.start..declaration.at));
                declaration.keyword == "trait"
                    && headers.any(|header| outline.text[header].contains("differentiate"))
            })
        })
    }
}
