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

local function attach(buf)
  local client = api.nvim_buf_is_loaded(buf) and vim.b[buf].baton_handoff and require("baton.server").connect()
  if client and api.nvim_buf_is_loaded(buf) then vim.lsp.buf_attach_client(buf, client.id) end
end

---Called when a file has been read, which is before its modelines run, or written.
function M.inspect(buf)
  local path = vim.fs.normalize(api.nvim_buf_get_name(buf))
  local handoff = may_be_handoff(buf, vim.fs.basename(path):lower())
  if handoff or is_artifact(path) then vim.bo[buf].modeline = false end
  if not (handoff and require("baton.config").program()) then return end
  vim.b[buf].baton_handoff = true
  vim.schedule(function() require("baton.task").run(attach, buf) end)
end

function M.attach_all() vim.tbl_map(attach, api.nvim_list_bufs()) end

function M.on_attach(_, buf)
  local lenses = vim.lsp.codelens --[[@as table]]
  if lenses.enable then return lenses.enable(true, { bufnr = buf }) end
  local function refresh() lenses.refresh({ bufnr = buf }) end -- Neovim 0.11 does not keep them up to date
  local group = api.nvim_create_augroup("baton.lenses." .. buf, {})
  api.nvim_create_autocmd({ "TextChanged", "InsertLeave" }, { group = group, buffer = buf, callback = refresh })
  refresh()
end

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
