"""What stock Hudi does for the proofs that Node drives."""
