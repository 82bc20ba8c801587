#ifndef TPCD_TESTS_SUITE_H
#define TPCD_TESTS_SUITE_H

#include <check.h>

/* Each test program defines this, and adds its tests to the case. */
void add_tests(TCase *tests);

#endif
