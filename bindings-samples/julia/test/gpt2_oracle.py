"""Writes what transformers gives for a GPT-2 model: gpt2_oracle.py MODEL_FOLDER ANSWERS_FILE."""

import sys

import torch
from transformers import GPT2LMHeadModel

model = GPT2LMHeadModel.from_pretrained(sys.argv[1]).eval()
prompt = torch.tensor([[464, 3139, 286, 4881, 318, 257, 1748, 326]])
continued = model.generate(
    prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=16, do_sample=False
)

ids = torch.tensor([[0, 15496, 11, 616, 1438, 318, 5180], [40, 588, 11875, 13, 7, 7, 7]])
mask = torch.tensor([[True] * 7, [True] * 4 + [False] * 3])
loss = model(ids, attention_mask=mask, labels=ids.masked_fill(~mask, -100)).loss
loss.backward()

answers = {
    "prompt": prompt[0],
    "continued": continued[0],
    "ids": ids,
    "mask": mask,
    "loss": loss.item(),
    "gradients": {name: weight.grad for name, weight in model.transformer.named_parameters()},
}
torch.optim.SGD(model.parameters(), lr=1e-3).step()
answers["next_loss"] = model(
    ids, attention_mask=mask, labels=ids.masked_fill(~mask, -100)
).loss.item()
torch.save(answers, sys.argv[2])
