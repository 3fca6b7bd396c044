//! Regular expressions whose compiling and searching are paid for.
//!
//! A lazy DFA reads each byte once. Where it gives up, and for groups, a PikeVM takes over, which may
//! have to follow every position of the pattern at every byte.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use regex_automata::hybrid::dfa::{self, DFA};
use regex_automata::nfa::thompson::pikevm::{self, PikeVM};
use regex_automata::nfa::thompson::{self, NFA};
use regex_automata::util::captures::Captures;
use regex_automata::{Anchored, Input};
use regex_syntax::hir::{Hir, HirKind, Look};

use super::Context;
use crate::plan::template::fault::{Fault, Outcome};
use crate::plan::template::limits::{AUTOMATON, COPIED, Meter, PATTERN, READ, note_work};
use crate::plan::template::memo::Memo;

const DFA_BYTES: usize = 1024 * 1024;
const BYTES_PER_DFA_STEP: usize = 16;
const BYTES_PER_COMPILING_STEP: usize = 3;

/// Those that one evaluation has paid for.
pub type Searchers = RefCell<BTreeMap<String, Rc<Searcher>>>;

struct Pattern {
    dfa: DFA,
    vm: PikeVM,
    positions: usize,
    has_dollar: bool,
    may_match_more_than_nothing: bool,
}

pub struct Searcher {
    pattern: Arc<Pattern>,
    dfa: RefCell<dfa::Cache>,
    vm: RefCell<Option<pikevm::Cache>>,
}

impl Context {
    pub(super) fn searcher(&self, source: String) -> Outcome<Rc<Searcher>> {
        static PATTERNS: Memo<Outcome<Arc<Pattern>>> = Memo::new();
        PATTERN.check(source.len())?;
        self.meter.spend(2 + source.len() / COPIED)?;
        if let Some(searcher) = self.searchers.borrow().get(&source) {
            return Ok(searcher.clone());
        }
        self.meter.reserve(parsing_cost(&source))?;
        let size = |pattern: &Pattern| pattern.vm.get_nfa().memory_usage();
        let pattern = PATTERNS.get(&source, || {
            let pattern = Pattern::new(&source);
            let bytes = pattern.as_ref().map_or(0, size);
            note_work(parsing_cost(&source) + bytes / BYTES_PER_COMPILING_STEP);
            (pattern.map(Arc::new), bytes)
        })?;
        self.meter.reserve(size(&pattern) / BYTES_PER_COMPILING_STEP)?;
        let searcher = Rc::new(Searcher { dfa: pattern.dfa.create_cache().into(), vm: None.into(), pattern });
        self.searchers.borrow_mut().insert(source, searcher.clone());
        Ok(searcher)
    }
}

/// Ignoring case in a wide class means visiting each of its characters.
fn parsing_cost(source: &str) -> usize {
    let count = |parts: &[&str]| parts.iter().map(|part| source.matches(part).count()).sum::<usize>();
    let mut flags =
        source.split("(?").skip(1).flat_map(|rest| rest.chars().take_while(|c| c.is_ascii_alphabetic()));
    let folds = flags.any(|flag| flag == 'i') && count(&["[", r"\p", r"\P"]) > 0;
    let ranges = source.split('-').skip(1).filter(|end| !end.starts_with(|c: char| c.is_ascii())).count();
    let classes = count(&[r"\w", r"\W", r"\S", r"\D", r"\p", r"\P", r"\x{", r"\u", r"\U", "[^"]) + ranges;
    1000 + 10 * source.len() + classes * if folds { 60_000 } else { 1000 }
}

impl Pattern {
    fn new(source: &str) -> Outcome<Self> {
        let parsed = regex_syntax::ParserBuilder::new().nest_limit(40).build().parse(source);
        let hir = parsed.map_err(|error| {
            let why = error.to_string();
            Fault::new("the regular expression cannot be used")
                .citing(why.rsplit("error: ").next().unwrap_or_default())
        })?;
        let limit = thompson::Config::new().nfa_size_limit(Some(AUTOMATON.1));
        let nfa = NFA::compiler().configure(limit).build_from_hir(&hir).map_err(|_| AUTOMATON.fault())?;
        // The VM keeps every group's place for every state.
        AUTOMATON.check(nfa.states().len() * nfa.group_info().slot_len())?;
        let config = DFA::config()
            .cache_capacity(DFA_BYTES)
            .skip_cache_capacity_check(true)
            .minimum_cache_clear_count(Some(0))
            .unicode_word_boundary(true);
        let dfa = DFA::builder().configure(config).build_from_nfa(nfa.clone());
        Ok(Self {
            dfa: dfa.map_err(|_| AUTOMATON.fault())?,
            positions: positions(&hir).saturating_mul(1 + nfa.group_info().slot_len() / 64),
            vm: PikeVM::new_from_nfa(nfa).map_err(|_| AUTOMATON.fault())?,
            has_dollar: source.contains('$') && hir.properties().look_set().contains(Look::End),
            may_match_more_than_nothing: hir.properties().maximum_len() != Some(0)
                && ["|", "*?", "??", "}?"].iter().any(|choice| source.contains(choice)),
        })
    }
}

fn positions(hir: &Hir) -> usize {
    let inner = hir.kind().subs().iter().map(positions).fold(1, usize::saturating_add);
    match hir.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Repetition(repeat) => inner.saturating_mul(repeat.max.unwrap_or(repeat.min).max(1) as usize),
        _ => inner,
    }
}

impl Searcher {
    /// In Python, `$` also matches before a final line break.
    pub fn is_match(&self, text: &str, is_anchored: bool, meter: &Meter) -> Outcome<bool> {
        let anchored = if is_anchored { Anchored::Yes } else { Anchored::No };
        let shorter = text.strip_suffix('\n').filter(|_| self.pattern.has_dollar);
        for text in [text].into_iter().chain(shorter) {
            let input = Input::new(text).earliest(true).anchored(anchored);
            let is_match = match self.end_of_match(&input, meter)? {
                Some(end) => end.is_some(),
                None => self.follow(&input, meter)?.is_match(),
            };
            if is_match {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The first `most` matches, as Python finds them.
    pub fn each_match(
        &self,
        text: &str,
        most: usize,
        meter: &Meter,
        mut visit: impl FnMut(&Captures) -> Outcome<()>,
    ) -> Outcome<()> {
        if self.pattern.has_dollar && text.ends_with('\n') {
            return Err(Fault::new("$ is ambiguous in a text that ends with a line break; add | trim"));
        }
        let mut start = 0;
        for turn in 1..=most {
            let input = Input::new(text).range(start..);
            let groups = match self.end_of_match(&input, meter)? {
                Some(Some(end)) => self.follow(&input.range(start..end), meter)?,
                Some(None) => break,
                None => self.follow(&input, meter)?,
            };
            let Some(found) = groups.get_match() else { break };
            visit(&groups)?;
            if found.is_empty() && found.end() == text.len() {
                break;
            }
            // Python would go on to the pattern's other choices at the same place.
            if found.is_empty() && turn < most && self.pattern.may_match_more_than_nothing {
                return Err(Fault::new("a pattern with | or a lazy repeat must not match empty text"));
            }
            start = text.ceil_char_boundary(found.end() + usize::from(found.is_empty()));
        }
        Ok(())
    }

    /// `None` if the DFA gives up.
    fn end_of_match(&self, input: &Input, meter: &Meter) -> Outcome<Option<Option<usize>>> {
        let cache = &mut *self.dfa.borrow_mut();
        let work =
            |cache: &dfa::Cache| cache.search_total_len() / BYTES_PER_DFA_STEP + cache.memory_usage() / READ;
        let before = work(cache);
        let found = self.pattern.dfa.try_search_fwd(cache, input);
        meter.spend(2 + work(cache).saturating_sub(before))?;
        Ok(found.ok().map(|found| found.map(|found| found.offset())))
    }

    fn follow(&self, input: &Input, meter: &Meter) -> Outcome<Captures> {
        let Pattern { vm, positions, .. } = &*self.pattern;
        meter.spend((input.get_span().len() + 1).saturating_mul(2 + positions / 4))?;
        let mut cache = self.vm.borrow_mut();
        if cache.is_none() {
            meter.spend(vm.get_nfa().states().len() * vm.get_nfa().group_info().slot_len() / 4)?;
        }
        let mut groups = vm.create_captures();
        vm.search(cache.get_or_insert_with(|| vm.create_cache()), input, &mut groups);
        Ok(groups)
    }
}
