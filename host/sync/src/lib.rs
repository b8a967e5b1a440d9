//! The planner and the executor of its plans.
