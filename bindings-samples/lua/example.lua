--- Fits y = 3x - 1 by gradient descent.
local torchffi = require("torchffi")

local x = torchffi.linspace(-1, 1, 20):unsqueeze(2)
local y = 3 * x - 1
local weight = torchffi.zeros({ 1, 1 }, { requires_grad = true })
local bias = torchffi.zeros({ 1 }, { requires_grad = true })
local optimizer = torchffi.call_op("optim::sgd", { weight, bias }, { lr = 0.5 })

for _ = 1, 100 do
    torchffi.scope(function()
        torchffi.call_op("optim::zero_grad", optimizer)
        torchffi.mse_loss(torchffi.linear(x, weight, bias), y):backward()
        torchffi.call_op("optim::step", optimizer)
    end)
end

print(("weight %.3f, bias %.3f"):format(weight[{ 1, 1 }]:item(), bias[1]:item()))
