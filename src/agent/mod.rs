//! Each client's events, answers and settings.
