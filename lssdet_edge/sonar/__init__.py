"""Side-scan sonar, as stages that each hold a bounded stretch of a line: pings, track, waterfall, blobs."""
