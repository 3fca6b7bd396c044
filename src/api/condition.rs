use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Time;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// Which condition this is.
    pub r#type: ConditionType,
    /// Whether it holds.
    pub status: Truth,
    /// Why, in one word.
    pub reason: String,
    /// Why, in a sentence.
    pub message: String,
    /// When `status` last changed.
    pub last_transition_time: Time,
    /// The generation of the spec that it speaks of.
    pub observed_generation: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum ConditionType {
    Ready,
    Reconciling,
    Stalled,
    Blocked,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Truth {
    True,
    False,
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

impl Condition {
    /// The one of this type, if it holds.
    pub fn holding(conditions: &[Self], wanted: ConditionType) -> Option<&Self> {
        conditions.iter().find(|it| it.r#type == wanted && it.status == Truth::True)
    }

    /// Replaces the condition of the same type, keeping its time unless its status changes.
    pub fn set_in(mut self, conditions: &mut Vec<Self>) {
        let Some(old) = conditions.iter_mut().find(|old| old.r#type == self.r#type) else {
            return conditions.push(self);
        };
        if old.status == self.status {
            self.last_transition_time = old.last_transition_time;
        }
        *old = self;
    }
}
