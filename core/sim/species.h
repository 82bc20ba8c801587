/* The particles that the simulator knows, by their codes of the Particle Data Group. */
#ifndef TPCD_CORE_SIM_SPECIES_H
#define TPCD_CORE_SIM_SPECIES_H

#include "core/base/portable.h"

enum {
    TPCD_PDG_ELECTRON = 11,
    TPCD_PDG_NEUTRINO = 12,
    TPCD_PDG_MUON = 13,
    TPCD_PDG_PHOTON = 22,
    TPCD_PDG_PI0 = 111,
    TPCD_PDG_PION = 211,
    TPCD_PDG_K0S = 310,
    TPCD_PDG_KAON = 321,
    TPCD_PDG_PROTON = 2212,
    TPCD_PDG_LAMBDA = 3122,
    TPCD_PDG_DEUTERON = 1000010020,
    TPCD_PDG_TRITON = 1000010030,
    TPCD_PDG_HELIUM_3 = 1000020030,
    TPCD_PDG_HELIUM_4 = 1000020040,
};

typedef struct {
    float mass; /* GeV/c^2 */
    float charge;
    float decay_length; /* c tau in cm; 0 if it never decays in a chamber */
    bool followed;      /* false for an unknown code, and for products that leave unseen */
} tpcd_sim_species;

tpcd_sim_species tpcd_sim_species_of(int32_t pdg);

/* Neutrinos, K0L and neutrons, which cross a chamber without a trace. */
bool tpcd_sim_leaves_unseen(int32_t pdg);

#endif
