"""What is printed beside the scores of a judge that can't be relied on."""

WEAK_JUDGE = (
    "The embedded judge is weak: a fifth to a third of its verdicts are wrong. For scores to rely "
    "on, name a hosted one with --model openai or --model anthropic."
)
