//! A profile as a tree of calls.

use pmu_traits::Count;
use rustc_hash::FxHashMap;

use super::{Amount, Profile};

/// Stands in for the task or the function of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Label {
    All,
    Task(u32),
    Function(u32),
}

/// The calls of a profile, from all its hits down through tasks and callers.
#[derive(Debug)]
pub struct Tree<'a> {
    profile: &'a Profile,
    branches: Vec<Branch>,
}

#[derive(Debug)]
struct Branch {
    label: Label,
    own: Amount,
    total: Amount,
    children: Vec<u32>,
}

/// One path of calls in a [`Tree`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// Its last function, or its task. The root is `all`.
    pub name: String,
    /// How many nodes are above it.
    pub depth: usize,
    /// What ended here, in the profile's [`measure`](Profile::measure).
    pub own: Count,
    /// That, and all below it.
    pub total: Count,
}

impl<'a> Tree<'a> {
    /// The tree of `profile`.
    pub fn new(profile: &'a Profile) -> Self {
        let branch = |label| Branch {
            label,
            own: Amount::default(),
            total: Amount::default(),
            children: Vec::new(),
        };
        let mut branches = vec![Branch { total: profile.total, ..branch(Label::All) }];
        let mut children = FxHashMap::default();
        for stack in &profile.stacks {
            let functions = profile.frames_of(stack).rev().map(|own| Label::Function(own.function));
            let mut at = 0;
            for label in stack.task.map(Label::Task).into_iter().chain(functions) {
                at = *children.entry((at, label)).or_insert_with(|| {
                    let child = branches.len() as u32;
                    branches[at as usize].children.push(child);
                    branches.push(branch(label));
                    child
                });
                branches[at as usize].total += stack.amount;
            }
            branches[at as usize].own += stack.amount;
        }
        Self { profile, branches }
    }

    /// Passes each node to `visit`, a caller before what it calls, and those by name. What is below
    /// a node is passed over if `visit` returns false.
    pub fn walk(&self, mut visit: impl FnMut(&Node) -> bool) {
        let mut waiting = vec![self.node(0, 0)];
        while let Some((node, branch)) = waiting.pop() {
            if visit(&node) {
                let first = waiting.len();
                waiting.extend(branch.children.iter().map(|&at| self.node(at, node.depth + 1)));
                waiting[first..].sort_by(|(one, _), (other, _)| other.name.cmp(&one.name));
            }
        }
    }

    fn node(&self, at: u32, depth: usize) -> (Node, &Branch) {
        let branch = &self.branches[at as usize];
        let name = match branch.label {
            Label::All => "all".into(),
            Label::Task(task) => format!("[task {task}]"),
            Label::Function(function) => self.profile.name(function).into(),
        };
        let [own, total] = [branch.own, branch.total].map(|amount| self.profile.size(amount));
        (Node { name, depth, own, total }, branch)
    }
}
