//! The user's names for an interconnect's interfaces.

use std::collections::BTreeMap;

use pmu_capture::record::EventId;

use super::label_among;

/// What is attached to each interface, such as `big` to `S3`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ports(BTreeMap<String, String>);

/// Why a port's name is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PortError {
    /// It is not an interface, an equals sign and a name.
    #[error("`{0}` is not an interface from S0 to S6 or M0 to M6 and its name, as in S3=big")]
    Malformed(String),
    /// The interface has another name.
    #[error("{0} is given two names")]
    NamedTwice(String),
}

impl Ports {
    /// Reads assignments such as `S3=big`, in any letter case.
    pub fn parse<'a>(assignments: impl IntoIterator<Item = &'a str>) -> Result<Self, PortError> {
        let mut names = BTreeMap::new();
        for assignment in assignments {
            let (port, name) = assignment.split_once('=').unwrap_or_default();
            let (port, name) = (port.trim().to_uppercase(), name.trim());
            if !matches!(port.as_bytes(), [b'S' | b'M', b'0'..=b'6']) || name.is_empty() {
                return Err(PortError::Malformed(assignment.into()));
            }
            if names.insert(port.clone(), name.to_owned()).is_some_and(|other| other != name) {
                return Err(PortError::NamedTwice(port));
            }
        }
        Ok(Self(names))
    }

    /// `S3` as `big (S3)`, if it has that name.
    pub fn label(&self, port: &str) -> String {
        self.0.get(port).map_or(port.into(), |name| format!("{name} ({port})"))
    }

    /// [`event_label`](super::event_label), with the name of the event's interface.
    pub fn event_label(&self, device: &str, event: EventId) -> String {
        self.label_among(device, event, &[])
    }

    /// The same for [`label_among`].
    pub fn label_among(&self, device: &str, event: EventId, given: &[(EventId, String)]) -> String {
        let label = label_among(device, event, given);
        match label.split_once(' ') {
            Some((port, event)) => format!("{} {event}", self.label(port)),
            None => label,
        }
    }
}
