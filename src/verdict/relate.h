// Keeps to one finding for each cause. Findings that --suppress has made notes explain no others.
#pragma once
#include "finding/finding.h"

void relate_findings(struct verdict *verdict, bool is_live);
