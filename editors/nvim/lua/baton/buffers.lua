-- The server's requests about the user's buffers.
local api = vim.api
local M = {}

local line_ends = { unix = "\n", dos = "\r\n", mac = "\r" }

local function is_file(buf) return api.nvim_buf_is_loaded(buf) and vim.bo[buf].buftype == "" end

---@return integer? buf The loaded buffer of that file, under any of its names.
function M.find(uri)
  local wanted = vim.fn.resolve(vim.uri_to_fname(uri))
  local files = vim.iter(api.nvim_list_bufs()):filter(is_file)
  return files:find(function(buf) return vim.fn.resolve(api.nvim_buf_get_name(buf)) == wanted end)
end

---Takes in what a command wrote to the file, unless that would mean asking the user.
function M.reload(buf)
  if is_file(buf) and not vim.bo[buf].modified and vim.o.autoread then vim.cmd("silent! checktime " .. buf) end
end

function M.read(params)
  local buf = M.find(params.uri)
  if not buf or not (vim.bo[buf].modified or vim.uv.fs_stat(api.nvim_buf_get_name(buf))) then return end
  M.reload(buf)
  local line_end = line_ends[vim.bo[buf].fileformat]
  local text = table.concat(api.nvim_buf_get_lines(buf, 0, -1, false), line_end)
  local empty = text == "" and api.nvim_buf_call(buf, vim.fn.wordcount).bytes == 0 -- as against one blank line
  local ending = vim.bo[buf].endofline and not empty and line_end or ""
  return { text = text .. ending, version = api.nvim_buf_get_changedtick(buf) }
end

local function offset(text, position, encoding)
  local at = 0
  for _ = 1, position.line do
    at = text:find("[\r\n]", at + 1) or #text
    if text:sub(at, at + 1) == "\r\n" then at = at + 1 end
  end
  return at + vim.str_byteindex(text:sub(at + 1), encoding, position.character, false)
end

---Replaces only the lines that differ, so that cursors and marks on the others stay.
local function set_text(buf, text)
  local old = api.nvim_buf_get_lines(buf, 0, -1, false)
  local new = vim.split(text, line_ends[vim.bo[buf].fileformat], { plain = true })
  vim.bo[buf].endofline = #new > 1 and new[#new] == ""
  if vim.bo[buf].endofline then table.remove(new) end
  local head, tail, most = 0, 0, math.min(#old, #new) - 1
  while head < most and old[head + 1] == new[head + 1] do
    head = head + 1
  end
  while head + tail < most and old[#old - tail] == new[#new - tail] do
    tail = tail + 1
  end
  api.nvim_buf_set_lines(buf, head, #old - tail, false, vim.list_slice(new, head + 1, #new - tail))
end

---The server sends one edit to one file. Neovim's own handler would skip a stale edit and still report
---success, and cannot add or remove the final line end.
function M.apply_edit(params, context)
  local change = params.edit.documentChanges[1]
  local edit, now = change.edits[1], M.read(change.textDocument)
  if not now or now.version ~= change.textDocument.version then
    return { applied = false, failureReason = "the buffer has changed since it was read" }
  end
  local encoding = assert(vim.lsp.get_client_by_id(context.client_id)).offset_encoding
  local first, last = offset(now.text, edit.range.start, encoding), offset(now.text, edit.range["end"], encoding)
  local text = now.text:sub(1, first) .. edit.newText .. now.text:sub(last + 1)
  local applied, problem = pcall(set_text, M.find(change.textDocument.uri), text)
  return { applied = applied, failureReason = problem }
end

function M.save(params)
  local buf = assert(M.find(params.uri), "The buffer has been closed")
  local fix = vim.bo[buf].fixendofline
  vim.bo[buf].fixendofline = false -- write what the user approved, and no more
  local saved, problem = pcall(api.nvim_buf_call, buf, function() vim.cmd("silent update") end)
  vim.bo[buf].fixendofline = fix
  assert(saved, problem)
end

function M.diagnostics(params)
  local buf, found = params.uri and M.find(params.uri), {}
  for _, item in ipairs((buf or not params.uri) and vim.diagnostic.get(buf) or {}) do
    local uri, severity = vim.uri_from_bufnr(item.bufnr), ({ "error", "warning", "info", "hint" })[item.severity]
    local each = { uri = uri, line = item.lnum + 1, severity = severity, message = item.message, source = item.source }
    if item.source ~= "baton" then table.insert(found, each) end
  end
  return { diagnostics = found }
end

return M
