//! What steps do to hosts. That goes by a step's name, whatever carries it out.

use super::World;
use crate::api::Duration;
use crate::host::HttpReply;
use crate::sim::Sim;
use crate::sim::observer::{About, End, Sender};

/// What a step of `before` or `after` gives in place of a host's name.
pub const NO_HOST: &str = "all";

pub struct Deed {
    pub step: String,
    pub operation: String,
    pub about: About,
    pub argument: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Conduct {
    /// `None`: until it is killed or let go.
    pub takes: Option<Duration>,
    pub exit_code: i32,
    /// How long a service that it starts, or a host that it reboots, needs to come up, if it ever does.
    pub startup: Option<Duration>,
    /// For a reboot: when the host goes down, if it does.
    pub shutdown: Option<Duration>,
}

impl Conduct {
    pub const QUICK: Self = Self {
        takes: Some(Duration::millis(50)),
        exit_code: 0,
        startup: Some(Duration::millis(300)),
        shutdown: Some(Duration::millis(100)),
    };
}

pub struct Effect {
    pub changed: bool,
    pub stdout: String,
}

impl World {
    /// From `step <name> <operation> [<host> [<argument>]]`. Without a host, it is about the one it runs on.
    pub fn read_deed(&self, words: &[String], on: usize) -> Deed {
        let about = match words.get(3) {
            Some(host) => (host != NO_HOST).then(|| self.machine_named(host)),
            None => Some(on),
        };
        let (step, operation) = (words[1].clone(), words.get(2).cloned().unwrap_or_default());
        Deed { step, operation, about, argument: words.get(4).cloned() }
    }

    pub(super) fn conduct(&mut self, deed: &Deed) -> Conduct {
        if let Some(scripted) = self.machines[deed.about.unwrap_or(0)].scripted.get(&*deed.step) {
            return *scripted;
        }
        let (random, mut conduct) = (&mut self.random, Conduct::QUICK);
        if random.percent(self.weather.slow_steps) {
            (conduct.takes, conduct.startup) = (Some(random.delay()), Some(random.millis(0..3_000)));
            conduct.shutdown = Some(random.millis(1..2_000));
        }
        if random.percent(self.weather.bad_steps) {
            match random.within(0..4) {
                0 => (conduct.takes, conduct.shutdown) = (None, None),
                1 => conduct.startup = None,

                3 if deed.step == "reboot" && random.percent(50) => {
                    conduct.startup = Some(Duration::seconds(10) + random.delay())
                }
                _ => conduct.exit_code = 1,
            }
        }
        if deed.step == "reboot" && random.percent(self.weather.bad_steps * 2) {
            conduct.shutdown = None;
        }
        if deed.step == "try" && random.percent(50) {
            conduct.exit_code = 1;
        }
        conduct
    }

    /// What is done at once, and stays done if the step is cut short.
    pub(super) fn begin_deed(&mut self, sim: &Sim, deed: &Deed, conduct: Conduct) -> Effect {
        let (now, works) = (self.now(), conduct.exit_code == 0);
        let mut effect = Effect { changed: true, stdout: deed.step.clone() };
        let Some(at) = deed.about else {
            self.once_log.push(deed.step.clone());
            return effect;
        };
        let machine = &mut self.machines[at];
        machine.log.push((now, deed.step.clone()));
        match deed.step.as_str() {
            "drain" => machine.is_drained = true,
            "stop" | "restart" | "undo" => (machine.up_from, machine.stopped_by_step) = (None, true),
            "reboot" if works => self.ask_for_reboot(sim, at, &deed.operation, conduct),
            "fetch" => {
                effect.changed = works && std::mem::take(&mut machine.has_update);
                let news = if effect.changed { "new" } else { "old" };
                effect.stdout = format!("{news} $(echo {}); '{{{{ 1 }}}}", self.calls);
            }
            step if step.starts_with("configure") => {
                let (content, kept) = (deed.argument.clone(), machine.files.get(step));
                effect.changed = works && content.as_ref() != kept;
                machine.files.extend(content.filter(|_| works).map(|content| (step.into(), content)));
            }
            _ => {}
        }
        effect
    }

    pub(super) fn complete_deed(&mut self, deed: &Deed, conduct: Conduct) {
        let (now, Some(at)) = (self.now(), deed.about) else { return };
        let machine = &mut self.machines[at];
        match deed.step.as_str() {
            "start" | "restart" | "undo" | "join" => {
                machine.up_from = conduct.startup.map(|startup| now + startup);
                (machine.member_is_broken, machine.is_installed) = (false, true);
            }
            "resume" => machine.is_drained = false,
            _ => {}
        }
    }

    fn ask_for_reboot(&mut self, sim: &Sim, at: usize, operation: &str, conduct: Conduct) {
        let Some(shutdown) = conduct.shutdown else { return self.reach("a reboot that does nothing") };
        let (boot, operation) = (self.machines[at].shutdowns.len(), operation.to_owned());
        sim.later(shutdown, move |world, sim| {
            if world.machines[at].shutdowns.len() != boot {
                return;
            }
            world.say(|_| format!("h{} goes down to reboot", at + 1));
            world.power_off(at);
            // Once a person has answered for the step, the reboot is theirs.
            world.machines[at].stopped_by_step =
                world.stored_attempt(&operation, Some(at), "reboot").is_some();
            let Some(startup) = conduct.startup else { return };
            sim.later(startup, move |world, _| {
                let (now, machine) = (world.now(), &mut world.machines[at]);
                if machine.shutdowns.len() == boot + 1 && !machine.is_powered {
                    (machine.is_powered, machine.up_from) = (true, Some(now + Duration::millis(200)));
                }
            });
        });
    }

    /// An `http` step, which a server carries out at once. Says how long the answer takes, if it ever comes.
    pub fn serve(&mut self, sim: &Sim, deed: &Deed, from: Sender) -> (HttpReply, Option<Duration>) {
        let conduct = self.conduct(deed);
        let works = conduct.exit_code == 0;
        if let Some(run) = self.observe_request(deed, works, from) {
            let Effect { changed, stdout } = self.begin_deed(sim, deed, conduct);
            self.observe_effect(deed.about, run, changed, &stdout);
            if works {
                self.complete_deed(deed, conduct);
            }
            self.observe_end(deed.about, run, if works { End::Well } else { End::Failed });
            self.changes.send_replace(());
        }
        (HttpReply { status: if works { 200 } else { 500 }, body: deed.step.clone() }, conduct.takes)
    }
}
