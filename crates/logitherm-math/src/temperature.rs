use std::{fmt, str::FromStr};

/// A sampling temperature from 0 (always the likeliest token) to infinity (uniform).
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Temperature(f64);

#[derive(Debug, thiserror::Error)]
#[error("a temperature is a number from 0 to inf, not '{0}'")]
pub struct TemperatureError(String);

impl Temperature {
    pub const ZERO: Self = Self(0.0);
    pub const ONE: Self = Self(1.0);

    /// Refuses a negative number and NaN.
    pub fn new(value: f64) -> Result<Self, TemperatureError> {
        if value >= 0.0 {
            // -0 and 0 must key the same random numbers.
            Ok(Self(value.abs()))
        } else {
            Err(TemperatureError(value.to_string()))
        }
    }

    pub fn value(self) -> f64 {
        self.0
    }

    /// `gap / T` for a gap between logits, where a gap of 0 stays 0 even at T = 0.
    pub(crate) fn scale(self, gap: f64) -> f64 {
        if gap == 0.0 { 0.0 } else { gap / self.0 }
    }
}

impl FromStr for Temperature {
    type Err = TemperatureError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let value = text.trim().parse().ok();
        let valid = value.and_then(|value| Self::new(value).ok());
        valid.ok_or_else(|| TemperatureError(text.to_owned()))
    }
}

impl fmt::Display for Temperature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.0 == 0.0 || (1e-6..1e9).contains(&self.0) {
            write!(f, "{}", self.0)
        } else {
            write!(f, "{:e}", self.0)
        }
    }
}
