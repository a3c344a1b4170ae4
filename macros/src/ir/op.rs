//! Operations, and what each does to memory.

use super::methods::Method;
use super::{FuncId, Route, Service, Snippet, Zone};
use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Lt,
    Le,
    Gt,
    Ge,
    Eq,
    Ne,
}

impl Binary {
    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Lt | Self::Le | Self::Gt | Self::Ge | Self::Eq | Self::Ne)
    }

    /// Whether the operation can overflow or divide by zero, on integers.
    pub fn can_fail(self) -> bool {
        !self.is_comparison() && !matches!(self, Self::And | Self::Or | Self::Xor)
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// When a zero seed must win over a slope that is infinite or NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Guard {
    /// The slope is finite.
    Never,
    /// The slope is finite wherever the operation's value is. A tangent of an unused value is simply dropped,
    /// but its adjoint is a zero seed.
    InReverse,
    /// The slope can be singular.
    Always,
}

/// A condition on which std panics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Check {
    /// `index, len`
    Index,
    /// `start, end, len`
    Range,
    /// `middle, len`
    Split,
    /// `target len, source len`
    Copy,
    /// `step`
    Step,
}

/// How a zone is passed to a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pass {
    pub mutable: bool,
    /// A shadow that the caller may leave out.
    pub optional: bool,
}

impl Pass {
    pub const SHARED: Self = Self { mutable: false, optional: false };
    pub const MUTABLE: Self = Self { mutable: true, optional: false };
}

/// Which parameters of a function carry derivatives.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pattern {
    pub zones: Vec<bool>,
    pub values: Vec<bool>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    /// A function of the same annotated item.
    Visible(FuncId),
    /// A separately annotated function, with the expression for its handle.
    Linked { name: String, key: u128, handle: Snippet },
}

/// One of the functions that are generated from a user's function.
///
/// | Sweep | Zones | Values | Results |
/// | --- | --- | --- | --- |
/// | `Primal`, `Forward` | all | all | all |
/// | `Tangent` | all, shadows | all, tangents | all, tangents of the floats |
/// | `Reverse` | the kept ones, shadows | seeds of the float results | adjoints of the active values |
/// | `Replay` | the kept ones | the scalars | the scalars |
/// | `Joint` | all, shadows | all, seeds | all, adjoints |
///
/// `Reverse` finds its kept zones as `Forward` left them, and puts back all that `Forward` overwrote in them.
/// `Replay` records what `Forward` did, but has no effects: it reads their outcomes from the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sweep {
    Primal,
    Tangent,
    Forward,
    Reverse,
    Replay,
    Joint,
}

impl Sweep {
    /// Whether its caller lends it a tape.
    pub fn takes_tape(self) -> bool {
        matches!(self, Self::Forward | Self::Reverse | Self::Replay)
    }

    /// Whether it runs in its caller's reverse sweep, which only has the kept zones.
    pub fn is_late(self) -> bool {
        matches!(self, Self::Reverse | Self::Replay)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub callee: Callee,
    pub sweep: Sweep,
    /// Fixed by its signature for a linked callee; chosen by activity analysis for a visible one.
    pub pattern: Pattern,
    /// One for each place.
    pub passes: Vec<Pass>,
    /// The positions, among the callee's zones, of optional shadows that are left out.
    pub absent: Vec<usize>,
    /// Identifies the call to the front end.
    pub site: u64,
    /// Whether the callee's sweeps are those of a rule, which has no joint one.
    pub is_ruled: bool,
    /// Whether the callee may pass messages to other processes.
    pub talks: bool,
    /// Whether it has no effects and cannot panic, so that it can go if nothing reads what it gives.
    pub is_optional: bool,
}

/// What unseen code may do beyond its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reach {
    /// It only reads its operands: a field or an element.
    Pure,
    /// It has effects, but keeps nothing and recalls nothing: formatting, a pattern match.
    Local,
    /// It assigns, to a written operand or to whatever that refers to, and recalls nothing.
    Assigns,
    /// It returns the bits of a float.
    Bits,
    /// It may keep its operands and return what was kept earlier.
    World,
    /// `; source, target`: it passes the items of vectors between processes. Its results say with which.
    Message(Route),
    /// It passes messages in some other way, and is refused.
    Forbidden,
    /// It panics.
    Diverges,
}

/// What unseen code does with a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Use {
    Read,
    Write,
    Move,
    /// It takes a clone.
    Copy,
}

/// Rust that is pasted into the output.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Opaque {
    /// `__v0` stands for the first argument, `__p0` for the first place, and so on. Several results form a tuple.
    pub code: Snippet,
    /// One for each place.
    pub uses: Vec<Use>,
    pub reach: Reach,
    /// What to tell the user if a derivative has to pass through.
    pub complaint: String,
    /// The paths of the functions called that may be annotated ones.
    pub callees: Vec<Snippet>,
    /// The site of a method call that the front end could follow, if it took the receiver for one of std's types.
    pub retry: Option<u64>,
    /// Whether the result's type was guessed from an operator, which would accept a reference too.
    pub guessed: bool,
    /// Whether its results are known to need no derivatives.
    pub is_detached: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label(pub u32);

/// Arguments and places are listed as `args; places`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Binary(Binary),
    Neg,
    Not,
    /// To the type of the result.
    Cast,
    /// `condition, yes, no`
    Select,
    Method(&'static Method),
    /// Its argument, without a derivative. *Early*, also `; target, source`: a copy without one.
    Detach,
    /// `start, end`: the number of items in a range.
    Distance {
        inclusive: bool,
    },
    /// `start, end, n`: an item of a range.
    Nth,
    /// `seed, slope`: their product, in derivative arithmetic.
    Scale(Guard),
    /// `seed, slope, sum`: the product added to the sum, perhaps with one rounding. Only `emit` sees it.
    ScaleAdd(Guard),

    /// `condition`: whether it holds, and the instruction set is one that loops over blocks are compiled for.
    Wide,
    /// The same value in every lane.
    Splat,
    /// `start, stride`: integers in arithmetic progression, cast to float lanes.
    Ramp,
    /// `before, after`: the lanes of `after` moved up by one, behind the last of `before`; or those of `before`
    /// moved down by one, ahead of the first of `after`.
    Slide {
        up: bool,
    },
    /// The first or the last lane.
    Edge {
        last: bool,
    },
    /// The sum of the lanes, in any order.
    Reduce,
    /// `sum, terms..`: adds each lane's terms in the order of the scalar loop.
    SumInOrder,

    /// `; place`
    Load,
    /// `value; place`
    Store,
    /// `value; place`: adds to the place.
    Accumulate,
    /// `; place`: only checks the place's indices.
    Touch,
    /// `; sequence`
    Len,
    /// `new length, old length; vector`: appends zeros, or drops elements that hold no non-empty vectors.
    /// The old length is what a reverse sweep goes back to. In a reverse sweep itself it may be stale.
    Resize,
    /// `new extents.., old extents..; grid`: makes it zeros of a new shape, unless it has that shape.
    /// *Early*, it has only the new ones.
    Reshape,
    /// `; place`: zeroes a place that holds no vectors. For a zone that is not managed, declares it.
    Reset,
    /// `; place, place`: exchanges two places of one type, neither of which is inside the other.
    Swap,
    Check(Check),

    /// `condition`, with two regions.
    If,
    /// `count, inits..`. The body takes `counter, variables..` and yields their next values.
    For {
        backward: bool,
        /// Whether its iterations are the tasks of a parallel loop. It means the same as a serial one.
        tasks: bool,
    },
    /// `; (sequence, bounds, window)..`: starts a task that can run beside the others, and gives where each of its
    /// windows starts. It says for each whether tasks only add to it.
    Task(Rc<[bool]>),
    /// `inits..`. The body takes `counter, variables..` and yields `again?, next values..`.
    /// The results are `trips, final values..`.
    Loop,
    /// Starts an arm that is rarely taken. The branch stays a branch, and the arm is not tuned.
    Unlikely,
    /// `snapshots`: marks the innermost loop around it as one that adjoints run again instead of recording.
    Checkpoint,
    /// Starts a loop whose derivative is that of its fixed point. Its result is false; if it were true, the trip
    /// would take no exit.
    FixedPoint,
    /// Starts the loop that finds a fixed point, which has no tangents.
    Search,
    /// `; zone`: nothing that is written from here on is undone, as the whole zone is put back at once.
    Abandon,
    /// `link..; source, target`: adds to the target what a route makes of the sources of all processes. The link is
    /// the results of the message that this is a derivative of.
    Convey(Route),
    Service(Service),
    Call(Rc<Call>),
    Opaque(Rc<Opaque>),
    /// Opens a Rust scope for the listed unmanaged zones.
    Enter(Rc<[Zone]>),
    /// Closes it, which drops them.
    Leave(Rc<[Zone]>),

    /// `value`: onto the tape.
    Push,
    Pop,
    /// `; place`: everything in it, onto the tape.
    Save,
    Restore,
    /// `count; rows`: pushes rows for a loop to fill.
    Claim,
    /// `count; rows`: pops them for the reverse loop to read.
    Release,
    /// A forward sweep ends here.
    Turn,
    /// `; primal, shadow`: panics with this name if their shapes differ.
    CheckShape(Rc<str>),

    /// *Early.* A region that `Exit` can leave.
    Block(Label),
    /// *Early.*
    Exit(Label),
    /// *Early.* `; target, source`: clones.
    Copy,
    /// *Early.* `; target, source`: like `Copy`, but may empty the source.
    Move,
    /// *Early.* `; pointer, target`. Without a target, declares the pointer.
    Bind,
    /// *Early.* `range..; place`: stores what this pointer is bound to, with the start and length of a slice.
    Pack(Zone),
    /// *Early.* `; place`: binds the pointer from there, and gives the range.
    Unpack(Zone),
}

/// What an instruction does to one of its places. It always depends on the place's shape.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Access {
    pub reads: bool,
    pub writes: bool,
    /// Whether it can change the length of a vector.
    pub reshapes: bool,
}

impl Op {
    pub const ADD: Self = Self::Binary(Binary::Add);
    pub const SUB: Self = Self::Binary(Binary::Sub);
    pub const MUL: Self = Self::Binary(Binary::Mul);
    pub const FOR: Self = Self::For { backward: false, tasks: false };
    pub const TASKS: Self = Self::For { backward: false, tasks: true };

    pub fn is_tasks(&self) -> bool {
        matches!(self, Self::For { tasks: true, .. })
    }

    pub fn is_method(&self, name: &str) -> bool {
        matches!(self, Self::Method(method) if method.name == name)
    }

    /// The access to place number `k`.
    pub fn access(&self, k: usize) -> Access {
        let access = |reads, writes, reshapes| Access { reads, writes, reshapes };
        let unseen = |writes| access(true, writes, writes);
        match self {
            Self::Load | Self::Save | Self::Service(Service::Discard) => access(true, false, false),
            Self::Store | Self::Reset | Self::Service(Service::Measure) => access(false, true, false),
            Self::Accumulate => access(true, true, false),
            Self::Resize | Self::Reshape | Self::Restore | Self::Claim | Self::Release => {
                access(false, true, true)
            }
            Self::Swap | Self::Move | Self::Bind | Self::Abandon => unseen(true),
            Self::Copy => unseen(k == 0),
            Self::Task(_) => access(true, k.is_multiple_of(3), false),
            Self::Convey(route) => access(true, route.writes(k), false),
            Self::Call(call) => unseen(call.passes[k].mutable),
            Self::Opaque(opaque) => unseen(matches!(opaque.uses[k], Use::Write | Use::Move)),
            _ => Access::default(),
        }
    }

    /// Whether the operation only computes its result, from its arguments and perhaps from memory.
    pub fn is_pure(&self) -> bool {
        match self {
            Self::Binary(_) | Self::Neg | Self::Not | Self::Cast | Self::Select | Self::Method(_) => true,
            Self::Detach | Self::Distance { .. } | Self::Nth | Self::Scale(_) | Self::ScaleAdd(_) => true,
            Self::Wide
            | Self::Splat
            | Self::Ramp
            | Self::Slide { .. }
            | Self::Edge { .. }
            | Self::Reduce
            | Self::SumInOrder
            | Self::Load
            | Self::Len => true,
            Self::Opaque(opaque) => opaque.reach == Reach::Pure,
            _ => false,
        }
    }

    /// Whether other processes take part. Their inputs and outputs then count as its own.
    pub fn talks(&self) -> bool {
        match self {
            Self::Call(call) => call.talks,
            Self::Opaque(opaque) => matches!(opaque.reach, Reach::Message(_) | Reach::Forbidden),
            op => matches!(op, Self::Convey(_)),
        }
    }

    /// The way that it passes its places between processes.
    pub fn route(&self) -> Option<Route> {
        match self {
            Self::Opaque(opaque) if let Reach::Message(route) = opaque.reach => Some(route),
            &Self::Convey(route) => Some(route),
            _ => None,
        }
    }

    /// Whether it is `value.with_slope(argument, slope)`: the value, which a rule says has that slope in that argument.
    pub fn is_tie(&self) -> bool {
        matches!(self, Self::Method(method) if method.name == "with_slope")
    }

    /// Whether it passes on a float whose derivatives are iterated until they converge.
    pub fn is_iterated(&self) -> bool {
        matches!(self, Self::Service(Service::Iterate | Service::Relax))
    }

    /// Rough cycles for one scalar evaluation of a pure operation.
    pub fn cost(&self) -> u64 {
        match self {
            Self::Binary(Binary::Div) => 5,
            Self::Binary(Binary::Rem) => 20,
            Self::Method(method) => method.cost,
            Self::Ramp | Self::Reduce => 4,
            Self::SumInOrder => 100,
            _ => 1,
        }
    }

    pub fn uses_tape(&self) -> bool {
        match self {
            Self::Push
            | Self::Pop
            | Self::Save
            | Self::Restore
            | Self::Claim
            | Self::Release
            | Self::Turn => true,
            Self::Call(call) => call.sweep.takes_tape(),
            Self::Service(service) => service.provider() == super::Provider::Tape,
            _ => false,
        }
    }
}
