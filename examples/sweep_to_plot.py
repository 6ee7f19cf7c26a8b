#!/usr/bin/env python3
"""From prompts to a DataFrame to a plot. It needs the package and matplotlib.

usage: sweep_to_plot.py [MODEL]
"""

import sys

import logitherm
import matplotlib.pyplot as plt

model = sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-135M-Instruct"
prompts = ["Describe a lighthouse.", "Invent a sport.", "Tell a story about a clock."]

result = logitherm.sweep(prompts, model=model, temperature=[0.3, 0.7, 1.0, 1.2, 1.5], max_tokens=60)
samples = result.to_dataframe()
means = samples.groupby("temperature")[["n95_p.mean", "n95_q.mean"]].mean()
print(means)

means.plot(logy=True, marker="o", ylabel="Tokens that hold 95% of the probability")
plt.savefig("widths.png")
