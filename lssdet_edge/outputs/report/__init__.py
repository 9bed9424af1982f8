"""The report: one HTML file that needs no connection, in which contacts are looked at, reviewed and printed.

`sar/report.py` and `sonar/report.py` fill the records of `content.py`, `document.py` writes them into the page as
data, and the scripts here draw them.
"""
