//! What an evaluation supports, in a few sentences. Each claim rests on a 95% interval.

use super::{Evaluation, Headline, TemperatureControls};
use crate::Estimate;

pub(super) fn of(evaluation: &Evaluation) -> Vec<String> {
    let Evaluation { prompts, undefined_prompts: undefined, resampled, .. } = *evaluation;
    if undefined == prompts {
        return vec!["Nothing can be said: no prompt has two texts with different ratings. --pooled compares texts across prompts.".into()];
    }
    let mut findings = Vec::new();
    match &evaluation.headline {
        Some(headline) => {
            findings.push(agreement(headline, resampled));
            if headline.rho.chance > 0.5 {
                findings.push(format!("So few texts make intervals look surer than they are: chance alone reaches ρ = {:.2} here.", headline.rho.chance.min(1.0)));
            }
            findings.extend(headline.temperature.iter().flat_map(|controls| temperature(headline, controls)));
            findings.extend(headline.uncollapsed.filter(|rho| rho.value.is_some()).map(|rho| {
                format!("Among the texts that did not collapse, {}: ρ = {rho}.", still(rho))
            }));
            findings.extend(rivals(headline));
            findings.extend(headline.originality.filter(|rho| rho.value.is_some()).map(|rho| {
                let verdict = if rho.is_positive() { "it still follows" } else { "it is not shown to follow" };
                format!("With coherence held equal, {verdict} originality: ρ = {rho}.")
            }));
        }
        None => findings.push("No feature could be put to the test: it is constant, or the texts are too few to choose on one half and report on the other.".into()),
    }
    if undefined > 0 {
        findings.push(format!("ρ is undefined in {undefined} of the {prompts} prompts, which have one rated text or rate all alike."));
    }
    findings
}

fn still(rho: Estimate) -> &'static str {
    match rho {
        _ if rho.is_positive() => "it still agrees",
        _ if rho.signed(-1.0).is_positive() => "its direction reverses",
        _ => "it is not shown to agree",
    }
}

fn agreement(
    Headline { name, sign, chosen_on, reported_on, rho, ties_broken, .. }: &Headline,
    units: &str,
) -> String {
    let direction = if *sign < 0.0 { "lower" } else { "higher" };
    let origin = match chosen_on {
        0 => format!(
            "{name} ({direction} is better) was fixed beforehand. On all {reported_on} {units}"
        ),
        _ => format!(
            "{name} ({direction} is better) was the best feature on {chosen_on} {units}. On the other {reported_on}"
        ),
    };
    let verdict = if rho.is_positive() { "it agrees" } else { "it is not shown to agree" };
    let owed_to_ties =
        ties_broken.filter(|broken| rho.value.is_some_and(|rho| rho - broken > 0.03));
    let ties = owed_to_ties
        .map(|broken| format!(", or {broken:.3} with its ties broken at random"))
        .unwrap_or_default();
    format!("{origin} {verdict} with the ratings: ρ = {rho}{ties}.")
}

fn temperature(headline: &Headline, controls: &TemperatureControls) -> Vec<String> {
    let alone = controls.alone.as_ref().map(|alone| {
        let knowing = if alone.name == super::predictors::HOTTEST { "which text is hottest" } else { "the temperature" };
        let (name, rho, lead) = (&headline.name, alone.rho, alone.lead);
        let has_result = headline.rho.value > rho.value.map(|control| control / 2.0);
        let explained = if has_result { "result" } else { "ratings" };
        match () {
            () if controls.explains_result => format!("Temperature explains the {explained}: knowing only {knowing} gives ρ = {rho}, and {name} is not shown to do better."),
            () if lead.is_positive() && headline.rho.is_positive() => format!("It goes beyond temperature: knowing only {knowing} gives ρ = {rho}, and it leads that by {lead}."),
            () => format!("Temperature alone is not shown to predict the ratings (ρ = {rho})."),
        }
    });
    let (rho, pooled) =
        (controls.within.rho, if controls.within.pooled { ", pooled across prompts" } else { "" });
    let within = match rho.value {
        None => "Among texts of one temperature ρ is undefined, as the ratings or the feature do not vary there.".to_owned(),
        Some(_) => format!("Among texts of one temperature{pooled}, {}: ρ = {rho}.", still(rho)),
    };
    alone.into_iter().chain([within]).collect()
}

fn rivals(headline: &Headline) -> Option<String> {
    let baseline = headline.baseline.as_ref().filter(|baseline| baseline.name != headline.name)?;
    let verdict = match baseline.lead {
        lead if lead.is_positive() => "It beats",
        lead if lead.signed(-1.0).is_positive() => "It is worse than",
        _ => "It is not shown to beat",
    };
    let length = headline.length.as_ref().filter(|length| length.name != baseline.name);
    let length =
        length.map(|length| format!(" Length alone gives ρ = {}.", length.rho)).unwrap_or_default();
    Some(format!(
        "{verdict} the best baseline, {} (ρ = {}); the difference is {}.{length}",
        baseline.name, baseline.rho, baseline.lead
    ))
}
