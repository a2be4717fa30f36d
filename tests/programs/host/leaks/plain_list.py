from steps import steps

log = []
for _ in steps(10):
    log.append([str(i) * 3 for i in range(3000)])  # CAUSE
