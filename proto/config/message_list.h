/* The value of output.messages, such as "packed, tracks". */
#ifndef TPCD_PROTO_CONFIG_MESSAGE_LIST_H
#define TPCD_PROTO_CONFIG_MESSAGE_LIST_H

#include <stdio.h>

#include "core/base/error.h"
#include "core/model/output.h"

/* In any order and case. The brackets and quotes of a list in JSON or Python may stay. */
bool tpcd_message_list_parse(const char *text, uint32_t *messages, tpcd_error *error);
void tpcd_message_list_print(uint32_t messages, FILE *file);

#endif
