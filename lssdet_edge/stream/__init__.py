"""`lssdet stream`: sources that go on, and outputs that outlast a power cut."""
