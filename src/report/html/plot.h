// Draws panels and their time axis. report.js redraws the same elements, from their data- attributes, to zoom.
#pragma once
#include "report/figures/panel.h"
#include "report/html/page.h"

void put_panel(struct page *page, const struct charting *charting, const struct panel *panel, bool is_tall);
void put_time_axis(struct page *page, struct axis axis);
// Whole numbers of `unit`, each as its difference from the one before, which keeps them short. Unknown is left blank.
void put_differences(struct page *page, const double *values, size_t count, double unit);
