/* An archiver's receipt, as a sender reads it. */
#include "daemon/clients/receipt.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tpcd_receipt receipt;
    if (tpcd_receipt_decode(&(tpcd_bytes){data, size, NULL}, &receipt))
        REQUIRE(receipt.count <= TPCD_RECEIPT_VERDICTS && receipt.count <= receipt.sequence);
    return 0;
}
