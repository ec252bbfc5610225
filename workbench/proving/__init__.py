"""Proving rules: from a rule's conditions to typed cases, and from each case to claims for `verify.proof`."""
