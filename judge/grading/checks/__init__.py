"""Checks, which decide a criterion by a fixed rule and call no model.

Each type of check is a function under `@register_check`, and `built_in_checks` has most of ours.
`scope` chooses what a check reads, and `run_check` turns the function's answer into a decision.
"""
