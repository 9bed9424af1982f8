#!/usr/bin/env bash
# Trains a shipped model again, and puts its bundle in lssdet_edge/weights/. A stopped run resumes.
#   LSSDET_DATA=/path/to/data scripts/rebuild_weights.sh MODEL [more options of lssdet train]
# Keep the result only if its manifest's validation figures beat the old ones, and then update the model card.
set -euo pipefail
cd "$(dirname "$0")/.."
model=${1:?name a shipped model}
data=${LSSDET_DATA:?name the folder that holds ssdd/, sar_ship/, sdvd/, klsg/, sctd/, xtf/ and humminbird/}
shift
# Each stage starts from the one before. A finished one is not trained again.
stage() { lssdet train "${@:2}" --model "$model" -o "runs/$model-$1"; }
# Runs a command that fills the folder named first, unless that is done. It is given the folder as its last argument.
made() { [ -d "$1" ] || { "${@:2}" "$1.partial" && mv "$1.partial" "$1"; }; }
ships=(runs/ships/mixed --loose "$data/sar_ship" --pixel-size 10)
refiner=(--only refiner --steps 12000 --lr 4e-3)
case $model in
  lssdet-edge)
    python -m scripts.ship_labels "$data" runs/ships
    stage 1 "$data/ssdd/train.json" --steps 40000 --lr 4e-3
    stage 2 runs/ships/real.json --from "runs/$model-1" --steps 38000 --lr 3e-3
    stage 3 runs/ships/mixed --from "runs/$model-2" --steps 3000 --lr 4e-4
    stage 4 runs/ships/mixed --from "runs/$model-3" --steps 12000 --lr 1.2e-3
    stage 5 runs/ships/mixed --from "runs/$model-4" --steps 36000 --lr 2e-3 --without block32 --without wide-head
    stage 6 runs/ships/mixed --from "runs/$model-5" --steps 3800 --lr 4e-4 --seed 1
    stage 7 "${ships[@]}" --from "runs/$model-6" --steps 33000 --lr 1.5e-3
    recipe=("${ships[@]}" --from "runs/$model-7" "${refiner[@]}") ;;
  lssdet)
    python -m scripts.ship_labels "$data" runs/ships
    stage 1 "$data/ssdd/train.json" --steps 8000 --batch 8 --lr 3e-3
    stage 2 runs/ships/real.json --from "runs/$model-1" --steps 5500 --batch 8 --lr 1.5e-3
    stage 3 runs/ships/mixed --from "runs/$model-2" --steps 6500 --batch 8 --lr 1.5e-3 --teacher lssdet-edge
    recipe=(runs/ships/mixed --from "runs/$model-3" "${refiner[@]}") ;;
  sonar-object)
    made runs/objects python -m scripts.render_objects "$data"
    stage 1 "$data/sdvd" --steps 20000
    recipe=(runs/objects "$data/sdvd" --from "runs/$model-1" --convolution dilated --steps 6000 --lr 4e-3
      --pixel-size 0.08) ;;
  sonar-small) recipe=("$data/sdvd" --steps 20000 --pixel-size 0.035) ;;
  sonar-wreck)
    made runs/objects python -m scripts.render_objects "$data"
    made runs/wreck-masks python -m scripts.label_wrecks "$data"
    made runs/wrecks python -m scripts.paste_wrecks "$data" runs/wreck-masks runs/objects
    wrecks=(runs/wrecks/{sctd,klsg,pasted})
    stage 1 "${wrecks[@]}" --steps 10000
    recipe=("${wrecks[@]}" --from "runs/$model-1" --convolution dilated --steps 5500 --lr 3e-3 --pixel-size 0.32) ;;
  *) echo "no shipped model is called $model" >&2; exit 2 ;;
esac
lssdet train "${recipe[@]}" --model "$model" -o "runs/$model" "$@"
mkdir -p "lssdet_edge/weights/$model"
rm -f "lssdet_edge/weights/$model"/*.{onnx,safetensors}
python - "runs/$model/model/manifest.json" "lssdet_edge/weights/$model/manifest.json" <<'KEEP_THE_CHOICES'
import json, pathlib, sys
new, old = map(pathlib.Path, sys.argv[1:])
shipped = json.loads(old.read_bytes())
kept = ["terms"]
if shipped["task"] == "segment":  # these were chosen by counting contacts on validation data, as its card says
    kept += ["classes", "threshold", "min_area", "peak_odds", "assumed_pixel_size"]
new.write_text(json.dumps(json.loads(new.read_bytes()) | {name: shipped[name] for name in kept}, indent=2) + "\n")
KEEP_THE_CHOICES
cp "runs/$model/model"/* "lssdet_edge/weights/$model/"
