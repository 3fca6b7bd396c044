use std::borrow::Cow;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::number::one_to;

/// A number of hosts, or a whole percentage of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "IntOrString", try_from = "IntOrString")]
pub enum Amount {
    Hosts(u16),
    Percent(u8),
}

impl Amount {
    pub(super) fn one() -> Self {
        Self::Hosts(1)
    }

    pub(super) fn none() -> Self {
        Self::Hosts(0)
    }

    pub fn is_zero(self) -> bool {
        matches!(self, Self::Hosts(0) | Self::Percent(0))
    }

    /// Rounds down.
    pub fn of(self, total: usize) -> usize {
        match self {
            Self::Hosts(hosts) => hosts.into(),
            Self::Percent(percent) => total * usize::from(percent) / 100,
        }
    }

    pub fn at_least_one_of(self, total: usize) -> usize {
        self.of(total).max(1)
    }
}

impl From<Amount> for IntOrString {
    fn from(amount: Amount) -> Self {
        match amount {
            Amount::Hosts(hosts) => Self::Int(hosts.into()),
            Amount::Percent(percent) => Self::String(format!("{percent}%")),
        }
    }
}

impl TryFrom<IntOrString> for Amount {
    type Error = &'static str;

    fn try_from(value: IntOrString) -> Result<Self, Self::Error> {
        match value {
            IntOrString::Int(hosts) => hosts.try_into().ok().map(Self::Hosts),
            IntOrString::String(text) => match text.trim().strip_suffix('%') {
                Some(percent) => percent.trim().parse().ok().filter(|n| *n <= 100).map(Self::Percent),
                None => text.trim().parse().ok().map(Self::Hosts),
            },
        }
        .ok_or("expected a number of hosts, or a whole percentage such as \"10%\"")
    }
}

impl JsonSchema for Amount {
    fn schema_name() -> Cow<'static, str> {
        "Amount".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            // No CEL rule: before Kubernetes 1.34, one that reads such text is priced as if it filled a request.
            "minimum": 0,
            "maximum": 10000,
            "maxLength": 16,
            "pattern": format!("^ *((0|{}) *%|0|{}) *$", one_to(100), one_to(10000)),
        })
    }
}
