-- Only declarations: no module loads until one of them is used.
if vim.fn.has("nvim-0.11") == 0 then return vim.notify("Baton needs Neovim 0.11 or later", vim.log.levels.ERROR) end

vim.api.nvim_create_user_command("Baton", function(call) require("baton.commands").run(call) end, {
  nargs = "*",
  range = true,
  desc = "Baton: chat, hand off, compact",
  complete = function(lead, line, at) return require("baton.commands").complete(lead, line:sub(1, at)) end,
})

for name in ("toggle chat attach review cancel handoff preview compact undo sessions model pin recall"):gmatch("%S+") do
  local plug = ("<Plug>(baton-%s)"):format(name)
  vim.keymap.set("n", plug, ("<Cmd>Baton %s<CR>"):format(name))
  vim.keymap.set("x", plug, (":Baton %s<CR>"):format(name), { silent = true })
end

vim.api.nvim_create_autocmd({ "BufReadPost", "BufWritePost" }, {
  group = vim.api.nvim_create_augroup("baton", {}),
  pattern = { "*.[mM][dD]", "*.markdown", "*/artifacts/*" },
  callback = function(event) require("baton.documents").inspect(event.buf) end,
})
