#!/usr/bin/env bash
# Trains a shipped model again, and puts its bundle in lssdet_edge/weights/. A stopped run resumes.
#   LSSDET_DATA=/path/to/data export/rebuild_weights.sh lssdet-edge|lssdet [more options of lssdet train]
# Keep the result only if its manifest's validation figures beat the old ones, and then update the model card.
set -euo pipefail
cd "$(dirname "$0")/.."
model=${1:?name the model: lssdet-edge or lssdet}
shift
case $model in
  lssdet-edge) recipe=(--steps 40000 --batch 16 --lr 4e-3) ;;
  lssdet) recipe=(--steps 8000 --batch 8 --lr 3e-3) ;;
  *) echo "no shipped model is called $model" >&2; exit 2 ;;
esac
lssdet train "${LSSDET_DATA:?name the folder that holds ssdd/}/ssdd/train.json" --model "$model" -o "runs/$model" \
  "${recipe[@]}" "$@"
mkdir -p "lssdet_edge/weights/$model"
rm -f "lssdet_edge/weights/$model"/*.onnx
cp "runs/$model/model"/* "lssdet_edge/weights/$model/"
