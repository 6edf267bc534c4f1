-- Handoffs and the other documents that the server opens.
local api = vim.api
local M = {}

local function is_artifact(path)
  local home = vim.env.BATON_HOME and vim.fn.resolve(vim.fs.abspath(vim.env.BATON_HOME))
  return path:find("/baton/artifacts/", 1, true) or home and vim.fs.relpath(home .. "/artifacts", vim.fn.resolve(path))
end

---Only decides whether the server is worth starting. The server has the last word on what a handoff is.
local function may_be_handoff(buf, name)
  if not (name:find("%.md$") or name:find("%.markdown$")) then return false end
  local telling = [[\v\c^(#+ +(hand-?off|critical context|constraints (\&|and) preferences)|\<!-- baton)]]
  return name:find("hand%-?off") or #vim.fn.matchbufline(buf, telling, 1, "$") > 0
end

---Shows each lens as the command that runs it. Neovim 0.12's own display raises an error if the buffer is
---wiped soon after an edit, as an accepted draft is.
local function show_lenses(buf)
  local document = { textDocument = { uri = vim.uri_from_bufnr(buf) } }
  local lenses = require("baton.server").try("textDocument/codeLens", document)
  if not (lenses and api.nvim_buf_is_loaded(buf)) then return end
  local function hint(lens) return { lens.command.command:gsub("^baton%.", "  :Baton "), "BatonKey" } end
  local mark = { id = 1, virt_text = vim.tbl_map(hint, lenses), virt_text_pos = "right_align", right_gravity = false }
  api.nvim_buf_set_extmark(buf, api.nvim_create_namespace("baton.lenses"), 0, 0, mark)
end

local function attach(buf)
  local client = api.nvim_buf_is_loaded(buf) and vim.b[buf].baton_handoff and require("baton.server").start()
  if client and vim.lsp.buf_attach_client(buf, client.id) then require("baton.task").run(show_lenses, buf) end
end

---Called when a file has been read, which is before its modelines run, or written.
function M.inspect(buf)
  local path = vim.fs.normalize(api.nvim_buf_get_name(buf))
  local handoff = may_be_handoff(buf, vim.fs.basename(path):lower())
  if handoff or is_artifact(path) then vim.bo[buf].modeline = false end
  if not (handoff and require("baton.config").program()) then return end
  vim.b[buf].baton_handoff = true
  require("baton.task").schedule(function() attach(buf) end)
end

function M.attach_all() vim.tbl_map(attach, api.nvim_list_bufs()) end

---@param params lsp.ShowDocumentParams
function M.show(params)
  local buf = vim.uri_to_bufnr(params.uri)
  require("baton.buffers").reload(buf)
  vim.bo[buf].buflisted = true
  require("baton.windows").show(buf, params.takeFocus ~= false)
  require("baton.status").emit("Document", { uri = params.uri, buf = buf })
  return { success = true }
end

---Removes a preview that has been accepted or discarded, and keeps its window.
function M.close(uri)
  local buf = require("baton.buffers").find(uri)
  for _, win in ipairs(buf and vim.fn.win_findbuf(buf) or {}) do
    vim.fn.win_execute(win, "execute buflisted(0) && bufnr('#') != bufnr() ? 'hide buffer #' : 'hide enew'")
  end
  if buf then api.nvim_buf_delete(buf, { force = true }) end
end

return M
