//! What came of a change, in the words of `kubectl apply`.

use rackwright_proto::meta::v1::Effect;

pub struct Outcome {
    pub effect: Effect,
    pub lines: Vec<Line>,
    pub warnings: Vec<String>,
}

impl Outcome {
    pub fn of(object: String, effect: Effect) -> Self {
        Self { effect, lines: vec![line(object, effect)], warnings: Vec::new() }
    }
}

/// What became of one object.
pub struct Line {
    pub object: String,
    pub effect: Effect,
}

pub fn line(object: String, effect: Effect) -> Line {
    Line { object, effect }
}

impl Line {
    pub fn text(&self) -> String {
        let word = match self.effect {
            Effect::Created => "created",
            Effect::Unchanged => "unchanged",
            Effect::Updated | Effect::Unspecified => "configured",
        };
        format!("{} {word}", self.object)
    }
}
