#include "core/sim/species.h"

tpcd_sim_species tpcd_sim_species_of(int32_t pdg)
{
    static const struct {
        int32_t pdg;
        tpcd_sim_species species;
    } known[] = {
        {TPCD_PDG_PION, {0.139570F, 1, 780.45F, true}},
        {TPCD_PDG_KAON, {0.493677F, 1, 371.1F, true}},
        {TPCD_PDG_PROTON, {0.938272F, 1, 0, true}},
        {TPCD_PDG_ELECTRON, {0.000511F, -1, 0, true}},
        {TPCD_PDG_MUON, {0.105658F, -1, 0, true}},
        {TPCD_PDG_PHOTON, {0, 0, 0, true}},
        {TPCD_PDG_K0S, {0.497611F, 0, 2.6844F, true}},
        {TPCD_PDG_LAMBDA, {1.115683F, 0, 7.89F, true}},
        {TPCD_PDG_PI0, {0.134977F, 0, 0, false}},
        {TPCD_PDG_DEUTERON, {1.875613F, 1, 0, true}},
        {TPCD_PDG_TRITON, {2.808921F, 1, 0, true}},
        {TPCD_PDG_HELIUM_3, {2.808391F, 2, 0, true}},
        {TPCD_PDG_HELIUM_4, {3.727379F, 2, 0, true}},
    };
    for (size_t i = 0; i < TPCD_LENGTH(known); i++) {
        if (pdg != known[i].pdg && pdg != -known[i].pdg)
            continue;
        tpcd_sim_species species = known[i].species;
        species.charge *= pdg < 0 ? -1 : 1;
        return species;
    }
    return (tpcd_sim_species){0};
}

bool tpcd_sim_leaves_unseen(int32_t pdg)
{
    enum { MUON_NEUTRINO = 14, TAU_NEUTRINO = 16, K0L = 130, NEUTRON = 2112 };
    const int64_t code = pdg < 0 ? -(int64_t)pdg : pdg;
    return code == TPCD_PDG_NEUTRINO || code == MUON_NEUTRINO || code == TAU_NEUTRINO ||
           code == K0L || code == NEUTRON;
}
