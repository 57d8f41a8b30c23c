//! Parses and validates attribute values. After an invalid value, reading continues, so that one run reports
//! every mistake. The suggestion for an unknown word uses the optimal string alignment (restricted
//! Damerau-Levenshtein) distance.

use std::collections::HashSet;

use roomcast_wire::Scale;
use roomcast_wire::limits::{MAX_SCHEMA_MISTAKES, MAX_SCHEMA_NAME_CHARS};

use crate::error::{Fault, quoted};
use crate::model::{Int, Steps};
use crate::names;
use crate::xml::{Attribute, Element};

/// Words from other languages, each with the schema keyword to suggest for it.
const SYNONYMS: [(&str, &str); 22] = [
    ("boolean", "bool"),
    ("char", "ushort"),
    ("int8", "sbyte"),
    ("uint8", "byte"),
    ("int16", "short"),
    ("uint16", "ushort"),
    ("int32", "int"),
    ("uint32", "uint"),
    ("integer", "int"),
    ("int64", "long"),
    ("uint64", "ulong"),
    ("single", "float"),
    ("float32", "float"),
    ("float64", "double"),
    ("text", "string"),
    ("array", "list"),
    ("dictionary", "map"),
    ("vec3", "vector"),
    ("quat", "rotation"),
    ("quaternion", "rotation"),
    ("message", "packet"),
    ("reliable", "ordered"),
];

/// The maximum number of allowed words that an error message lists.
const MAX_LISTED_WORDS: usize = 24;

/// Collects mistakes. When a method returns `None`, it has reported a mistake, or the attribute is absent.
#[derive(Debug, Default)]
pub(crate) struct Checker {
    pub(crate) faults: Vec<Fault>,
    /// Things that are valid but probably not intended.
    pub(crate) warnings: Vec<Fault>,
}

impl Checker {
    pub(crate) fn report(&mut self, at: usize, message: impl Into<String>) {
        if self.faults.len() < MAX_SCHEMA_MISTAKES {
            self.faults.push(Fault::new(at, message));
        }
    }

    /// Reports a mistake and returns `None`.
    pub(crate) fn refuse<T>(&mut self, at: usize, message: impl Into<String>) -> Option<T> {
        self.report(at, message);
        None
    }

    /// Reports a word that is not in `known`. The message suggests a similar known word if there is one, and
    /// otherwise lists the known words.
    pub(crate) fn report_unknown<'a, T>(
        &mut self,
        at: usize,
        what: &str,
        word: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Option<T> {
        if self.faults.len() >= MAX_SCHEMA_MISTAKES {
            return None;
        }
        let prefix: String = word.to_lowercase().chars().take(MAX_SCHEMA_NAME_CHARS).collect();
        let known: Vec<_> = known.into_iter().collect();
        let edits = |known: &str| {
            if SYNONYMS.contains(&(&prefix, known)) {
                0
            } else {
                strsim::osa_distance(&prefix, &known.to_lowercase())
            }
        };
        let nearest = known.iter().map(|word| (edits(word), word)).min_by_key(|&(edits, _)| edits);
        let advice = match nearest {
            Some((edits, nearest)) if edits <= (prefix.chars().count() / 3).max(1) => {
                format!("did you mean `{nearest}`?")
            }
            Some(_) => format!("use {}", alternatives(&known)),
            None => "the schema declares none".into(),
        };
        self.refuse(at, format!("unknown {what} {}; {advice}", quoted(word)))
    }

    /// Reports each attribute that is not in `known`, or that appears twice in different letter case.
    pub(crate) fn allow_attributes(&mut self, element: &Element, known: &[&str]) {
        for attribute in &element.attributes {
            let Attribute { at, name, .. } = attribute;
            if known.is_empty() {
                self.report(*at, format!("<{}> takes no attributes", element.tag));
            } else if !known.contains(&&**name) {
                let what = format!("attribute of <{}>,", element.tag);
                self.report_unknown::<()>(*at, &what, name, known.iter().copied());
            } else if element.get(name).is_some_and(|first| first.at != *at) {
                self.report(*at, format!("`{name}` is given twice; remove one"));
            }
        }
    }

    pub(crate) fn require_no_children(&mut self, element: &Element) {
        if let Some(child) = element.children.first() {
            self.report(child.at, format!("this <{}> cannot hold other tags; end it with `/>`", element.tag));
        }
    }

    pub(crate) fn required<'a>(&mut self, element: &'a Element, name: &str) -> Option<&'a Attribute> {
        element
            .get(name)
            .or_else(|| self.refuse(element.at, format!("this <{}> needs a `{name}`", element.tag)))
    }

    /// Returns the element's name, and adds it to `taken`. Reports a name that is missing, invalid or already
    /// taken.
    pub(crate) fn name(&mut self, element: &Element, taken: &mut HashSet<String>) -> Option<String> {
        let Attribute { at, value, .. } = self.required(element, "name")?;
        if !names::is_valid(value) {
            let rule = format!("up to {MAX_SCHEMA_NAME_CHARS} letters, digits and `_`, and no digit first");
            return self.refuse(*at, format!("{} cannot be a name; use {rule}", quoted(value)));
        }
        if !taken.insert(value.clone()) {
            self.report(*at, format!("the name `{value}` is repeated; rename one of the two"));
        }
        Some(value.clone())
    }

    pub(crate) fn choice<T: Copy>(
        &mut self,
        element: &Element,
        name: &str,
        words: &[(&str, T)],
    ) -> Option<T> {
        let Attribute { at, value, .. } = element.get(name)?;
        let found = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(value));
        let what = format!("value of `{name}`,");
        found
            .map(|&(_, meaning)| meaning)
            .or_else(|| self.report_unknown(*at, &what, value, words.iter().map(|w| w.0)))
    }

    pub(crate) fn flag(&mut self, element: &Element, name: &str) -> bool {
        self.choice(element, name, &[("true", true), ("false", false), ("1", true), ("0", false)])
            == Some(true)
    }

    pub(crate) fn integer(
        &mut self,
        element: &Element,
        name: &str,
        (min, max): (i128, i128),
    ) -> Option<i128> {
        let Attribute { at, value, .. } = element.get(name)?;
        value.parse().ok().filter(|number| (min..=max).contains(number)).or_else(|| {
            self.refuse(
                *at,
                format!("`{name}` is {}, but must be a whole number from {min} to {max}", quoted(value)),
            )
        })
    }

    /// Returns an integer's range, if it has one. An omitted `min` or `max` defaults to the limit of the
    /// type.
    pub(crate) fn range(&mut self, element: &Element, int: Int) -> Option<(i64, i64)> {
        let (low, high) = int.bounds();
        let bounds = (low, high.min(i64::MAX.into()));
        let min = self.integer(element, "min", bounds);
        let max = self.integer(element, "max", bounds);
        if min.is_none() && max.is_none() {
            return None;
        }
        let min = min.unwrap_or(low);
        let max = max.unwrap_or(bounds.1);
        if min > max {
            return self.refuse(element.at, format!("`min` is {min}, which is above `max`, {max}"));
        }
        Some((min as i64, max as i64))
    }

    /// Parses a required attribute that has one number for all `N` axes, or one number for each axis.
    pub(crate) fn reals<const N: usize>(&mut self, element: &Element, name: &str) -> Option<[f64; N]> {
        let Attribute { at, value, .. } = self.required(element, name)?;
        let words = value.split([' ', ',']).filter(|word| !word.is_empty());
        // Adding zero turns -0 into 0, so that the two give one fingerprint.
        let parse = |word: &str| word.parse().ok().filter(|&n: &f64| (n as f32).is_finite()).map(|n| n + 0.0);
        let numbers: Vec<f64> = words.map(parse).collect::<Option<_>>().unwrap_or_default();
        let each = if let [only] = numbers[..] { Some([only; N]) } else { numbers.try_into().ok() };
        each.or_else(|| {
            let or_three = if N > 1 { ", or three of them with spaces between" } else { "" };
            self.refuse(
                *at,
                format!("`{name}` is {}, but must be a number such as 0.5{or_three}", quoted(value)),
            )
        })
    }

    /// Parses a required number that must be between `min` and `max`.
    pub(crate) fn real(&mut self, element: &Element, name: &str, min: f64, max: f64) -> Option<f64> {
        let [number] = self.reals(element, name)?;
        if (min..=max).contains(&number) {
            return Some(number);
        }
        self.refuse(element.get(name)?.at, format!("`{name}` must be from {min} to {max}"))
    }

    /// Parses the required range and precision of each of `N` axes.
    pub(crate) fn steps<const N: usize>(&mut self, element: &Element) -> Option<[Steps; N]> {
        let [min, max, precision] = ["min", "max", "precision"].map(|name| self.reals::<N>(element, name));
        let min = min?;
        let max = max?;
        let precision = precision?;
        let axes = std::array::from_fn(|i| Steps { min: min[i], max: max[i], precision: precision[i] });
        for axis in axes {
            if axis.min > axis.max {
                return self.refuse(
                    element.at,
                    format!("`min` is {}, which is above `max`, {}", axis.min, axis.max),
                );
            } else if axis.precision <= 0.0 {
                return self.refuse(element.get("precision")?.at, "`precision` must be above zero");
            }
            self.check_step_count(element, axis, "narrow the range")?;
        }
        if let Some(warning) = axes.into_iter().find_map(inexact_zero_warning)
            && self.warnings.len() < MAX_SCHEMA_MISTAKES
        {
            self.warnings.push(Fault::new(element.at, warning));
        }
        Some(axes)
    }

    /// Checks that the number of steps fits in 32 bits, which [`Scale::new`](roomcast_wire::Scale::new)
    /// asserts.
    pub(crate) fn check_step_count(&mut self, element: &Element, steps: Steps, advice: &str) -> Option<()> {
        if (steps.max - steps.min) / steps.precision + 0.5 < 4_294_967_296.0 {
            return Some(());
        }
        self.refuse(
            element.at,
            format!("this takes more than 2^32 steps; {advice}, or coarsen the `precision`"),
        )
    }
}

/// Formats one or more words as a list, such as "`a`, `b` or `c`".
fn alternatives(words: &[&str]) -> String {
    let mut shown: Vec<_> = words.iter().take(MAX_LISTED_WORDS).map(|word| quoted(word)).collect();
    if words.len() > shown.len() {
        shown.push(format!("one of {} more", words.len() - shown.len()));
    }
    let last = shown.pop().unwrap_or_default();
    if shown.is_empty() { last } else { format!("{} or {last}", shown.join(", ")) }
}

/// Returns a warning if a range includes zero, but zero is not one of its steps.
fn inexact_zero_warning(Steps { min, max, precision }: Steps) -> Option<String> {
    if min > 0.0 || max < 0.0 {
        return None;
    }
    let scale = Scale::new(min, max, precision);
    let decoded_zero = scale.restore(scale.nearest(0.0));
    // An error this small comes only from rounding decimal fractions to binary.
    if decoded_zero.abs() <= 1e-5 * precision {
        return None;
    }
    let better_min = (min / precision).floor() * precision;
    Some(format!(
        "the range from {min} to {max} in steps of {precision} has no step at zero, so 0 arrives as {}; make \
         `min` a multiple of `precision`, such as {}",
        decoded_zero as f32, better_min as f32
    ))
}
