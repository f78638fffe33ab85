"""Writers for inputs that TensorFlow will not produce, and ways to run the programs under test."""
