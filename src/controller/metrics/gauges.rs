use std::collections::BTreeMap;

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::api::Time;

pub type Labels = Vec<(&'static str, String)>;

/// The gauges of one scrape, by name and help text.
#[derive(Default)]
pub struct Gauges(BTreeMap<(&'static str, &'static str), Family<Labels, Gauge>>);

impl Gauges {
    pub fn set(&mut self, name: &'static str, help: &'static str, labels: Labels, value: usize) {
        let family = self.0.entry((name, help)).or_default();
        family.get_or_create(&labels).set(value.try_into().unwrap_or(i64::MAX));
    }

    pub fn set_time(&mut self, name: &'static str, help: &'static str, labels: Labels, time: Time) {
        self.0.entry((name, help)).or_default().get_or_create(&labels).set(time.utc().timestamp());
    }

    pub fn into_registry(self) -> Registry {
        let mut registry = Registry::with_prefix("rollgate");
        for ((name, help), family) in self.0 {
            registry.register(name, help, family);
        }
        registry
    }
}

pub fn with(labels: &Labels, name: &'static str, value: impl Into<String>) -> Labels {
    labels.iter().cloned().chain([(name, value.into())]).collect()
}
