import json

from flaws import distortion_table, saved, settings, space_charge


def test_distortions_do_not_displace_collisions(tpcd, tmp_path):
    flags = settings(saved(tmp_path, distortions=distortion_table(space_charge)))
    digits = tmp_path / "digits.tpc"
    frames = ["--rate", 0, "--dndeta", 60, "--bins", 540, "--frames", 12, "--noise", 0]
    tpcd("sim", *frames, "--truth", "-o", digits, *flags)
    tracks = tpcd("reco", digits, "-o", "-", "--backend", "cpu", *flags).stdout
    report = json.loads(tpcd("qa", "-", "--truth", digits, "--json", input=tracks).stdout)
    assert report["figures"]["collision_sigma_z_mm"] < 0.6
    assert report["figures"]["collision_pull_z"] < 1.5
