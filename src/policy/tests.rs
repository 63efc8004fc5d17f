//! One-line tests of the policy.
