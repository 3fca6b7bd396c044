//! The annotation `rollgate.io/drain`, by which a Node shuts out late copies of a step.

use std::fmt;

use itertools::Itertools;

use crate::engine::NodeTask;
use crate::plan::NodeAction;

/// Written as `EPOCH KEY [ORDER] [closed]`.
#[derive(Debug, PartialEq)]
pub struct LastDrain {
    epoch: u64,
    key: String,
    order: Vec<usize>,
    pub is_closed: bool,
}

impl LastDrain {
    pub fn of(task: &NodeTask, is_closed: bool) -> Self {
        Self { epoch: task.epoch, key: task.key.clone(), order: task.order.into(), is_closed }
    }

    pub fn read(text: &str) -> Option<Self> {
        let mut words = text.split(' ');
        let (epoch, key) = (words.next()?.parse().ok()?, words.next()?.into());
        let order = words.next().unwrap_or_default().split('.').map_while(|it| it.parse().ok()).collect();
        Some(Self { epoch, key, order, is_closed: text.ends_with(" closed") })
    }

    pub fn is(&self, task: &NodeTask) -> bool {
        self.epoch == task.epoch && self.key == task.key
    }

    /// The Node keeps one key, which has to stand for all earlier ones. A release may uncordon after any drain of its hold.
    pub fn has_overtaken(&self, task: &NodeTask) -> bool {
        match task.action {
            NodeAction::Drain(_) => (self.epoch, &self.order[..]) > (task.epoch, &task.order[..]),
            NodeAction::Uncordon => self.epoch > task.epoch,
        }
    }
}

impl fmt::Display for LastDrain {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let closed = if self.is_closed { " closed" } else { "" };
        write!(f, "{} {} {}{closed}", self.epoch, self.key, self.order.iter().join("."))
    }
}

#[test]
fn an_annotation_is_read_with_or_without_its_order() {
    for (text, order, is_closed) in [
        ("7 op.drain.out.1.ab 0.2.0.1", vec![0, 2, 0, 1], false),
        ("7 op.drain.out.1.ab 0.2.0.1 closed", vec![0, 2, 0, 1], true),
        ("7 op.drain.out.1.ab", vec![], false),
        ("7 op.drain.out.1.ab closed", vec![], true),
    ] {
        let wanted = LastDrain { epoch: 7, key: "op.drain.out.1.ab".into(), order, is_closed };
        assert_eq!(LastDrain::read(&wanted.to_string()).as_ref(), Some(&wanted));
        assert_eq!(LastDrain::read(text), Some(wanted));
    }
}
