"""A data set is read for most of the run, and then used."""

from steps import steps

records = []
for step in steps(3.5):
    records.extend(str(step * i) * 8 for i in range(5000))
for step in steps(1.7):
    sum(map(len, records[step::100]))
