//! What checkpoints and fixed points ask of the runtime, which has a function of the same name for each.

use super::{Builder, Length, Op, Place, Ty, Value, ZoneKind};

/// How many stacks the runtime's tape has.
const STACKS: usize = 8;

/// The part of the runtime that gives a service.
#[derive(Clone, Copy, PartialEq)]
pub enum Provider {
    /// A plain function.
    Function,
    /// One that may panic, and is told the user's function and loop.
    Guard,
    Tape,
    Log,
    Solvers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Service {
    /// The tape's size in bytes.
    Used,
    /// `; heights`: notes how high the tape's stacks are.
    Measure,
    /// `; heights`: cuts them back to there.
    Discard,
    /// Keeps the tapes of the loop over tasks that has just ended.
    Park,
    /// Brings them back for the one that comes next.
    Unpark,
    /// Arithmetic of schedules and budgets, on integers.
    Schedule(&'static str),
    /// `bytes`: panics if they are over the budget.
    RequireRoom,

    StartLog,
    StopLog,
    IsLogging,
    /// `value`
    Log,
    Recall,
    /// The position in the log.
    Tell,
    /// `position`
    Seek,
    /// Logs the state that a rule has just saved, if a first pass is under way.
    LogState,
    /// Saves it again.
    RecallState,

    /// `is adjoint`: ahead of the loop that iterates a derivative.
    Begin,
    /// `value`: that value, of which the loop iterates the derivative. Nothing happens at run time.
    Iterate,
    /// `derivative`: the tangent of `Iterate`, and its own tangent and transpose.
    Relax,
    /// `adjoint`: has to converge too.
    Watch,
    /// Whether the loop goes on.
    Again,
    /// Whether the derivative has converged.
    End,
    /// `has converged`
    RequireConvergence,
}

impl Service {
    pub fn provider(self) -> Provider {
        match self {
            Self::Schedule(_) | Self::Iterate => Provider::Function,
            Self::RequireRoom | Self::RequireConvergence => Provider::Guard,
            Self::Used | Self::Measure | Self::Discard | Self::LogState | Self::RecallState => Provider::Tape,
            Self::Park | Self::Unpark => Provider::Tape,
            Self::StartLog | Self::StopLog | Self::IsLogging => Provider::Log,
            Self::Log | Self::Recall | Self::Tell | Self::Seek => Provider::Log,
            Self::Begin | Self::Relax | Self::Watch | Self::Again | Self::End => Provider::Solvers,
        }
    }

    pub fn name(self) -> String {
        if let Self::Schedule(name) = self {
            return name.into();
        }
        let snake = |letter: char| [letter.is_uppercase().then_some('_'), Some(letter.to_ascii_lowercase())];
        format!("{self:?}").chars().flat_map(snake).flatten().skip(1).collect()
    }
}

impl Builder {
    /// A new local for [`Service::Measure`].
    pub fn heights(&mut self) -> Place {
        let ty = Ty::Array(Ty::USIZE.into(), Length::Known(STACKS));
        let heights = self.new_zone(ty, ZoneKind::Local, Some("heights".into())).into();
        self.clear(&heights);
        heights
    }

    /// Appends a service without a result.
    pub fn serve(&mut self, service: Service, args: &[Value]) {
        self.effect(Op::Service(service), args, Vec::new());
    }

    /// Appends a service with a result of type `ty`.
    pub fn ask(&mut self, service: Service, args: &[Value], ty: Ty) -> Value {
        self.compute(Op::Service(service), args, Vec::new(), ty)
    }
}
